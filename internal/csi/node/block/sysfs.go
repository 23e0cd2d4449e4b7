package block

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Attribute reads a file in sysfs. It returns "" for an object that has just gone.
func Attribute(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(text))
}

// Write gives a value to an existing file of the kernel's.
func Write(path, value string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

// Glob lists the paths that match the joined pattern.
func Glob(pattern ...string) []string {
	paths, _ := filepath.Glob(filepath.Join(pattern...)) // only a bad pattern is an error
	return paths
}
