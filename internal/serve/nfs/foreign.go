package nfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// foreignFiles are the exports files that are not ours.
type foreignFiles struct {
	root   string
	parsed map[string]*serve.ParsedFile[table]
}

// foreignExports holds each foreign file's rules, in the order in which exportfs reads the files.
type foreignExports []foreignFile

type foreignFile struct {
	name  string
	rules table
}

func (f *foreignFiles) read() (foreignExports, error) {
	entries, err := os.ReadDir(filepath.Join(f.root, exportsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := []string{"/etc/exports"}
	for _, entry := range entries {
		name := filepath.Join(exportsDir, entry.Name())
		if name != ownFile && !entry.IsDir() && strings.HasSuffix(name, ".exports") && entry.Name()[0] != '.' {
			names = append(names, name)
		}
	}
	var files foreignExports
	parsed := map[string]*serve.ParsedFile[table]{}
	for _, name := range names {
		if parsed[name] = f.parsed[name]; parsed[name] == nil {
			parsed[name] = &serve.ParsedFile[table]{Path: filepath.Join(f.root, name), Parse: parseTable}
		}
		rules, err := parsed[name].Read()
		if err != nil {
			return nil, err
		}
		files = append(files, foreignFile{name, rules})
	}
	f.parsed = parsed
	return files, nil
}

// exporter returns the file that exports a path, or "".
func (files foreignExports) exporter(path string) string {
	for _, file := range files {
		if len(file.rules[path]) > 0 {
			return file.name
		}
	}
	return ""
}
