// Package cache keeps what is slow to make outside the checkout, shared between clones.
package cache

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Dir returns the project's cache directory, and creates it.
func Dir() (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, "zfs-operator")
	return dir, os.MkdirAll(dir, 0o755)
}

// Key names an entry after the recipe that makes it.
func Key(recipe []byte) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(recipe))
}

// Entry returns the path of the named entry, calling build first if it is missing.
// build writes a file or directory at the path it is given; only a finished one is kept.
func Entry(name string, build func(path string) error) (string, error) {
	dir, err := Dir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	unlock, err := Lock(path + ".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	partial := path + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := build(partial); err != nil {
		return "", err
	}
	return path, os.Rename(partial, path)
}

// Lock excludes other processes and goroutines until unlock is called.
func Lock(path string) (unlock func(), err error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX); err != nil {
		_ = f.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { _ = f.Close() }, nil
}
