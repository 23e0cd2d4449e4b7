package block

import (
	"os"
	"path/filepath"
	"strings"
)

// Attribute reads a file in sysfs. It returns "" for an object that has just gone.
func Attribute(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(text))
}

// Glob lists the paths that match the joined pattern.
func Glob(pattern ...string) []string {
	paths, _ := filepath.Glob(filepath.Join(pattern...)) // only a bad pattern is an error
	return paths
}
