package host

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// WriteFile gives a file this content in one step that survives a power cut, and reports whether it differed.
func WriteFile(path string, data []byte, mode fs.FileMode) (changed bool, err error) {
	old, err := os.ReadFile(path)
	if err == nil && bytes.Equal(old, data) {
		return false, nil
	}
	return true, replaceFile(path, bytes.NewReader(data), mode)
}

// CopyFile is WriteFile for content that is too large to hold in memory.
func CopyFile(from, to string, mode fs.FileMode) error {
	seed := maphash.MakeSeed()
	want, err := hashFile(from, seed)
	if err != nil {
		return err
	}
	if have, err := hashFile(to, seed); err == nil && have == want {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	return errors.Join(replaceFile(to, source, mode), source.Close())
}

func hashFile(path string, seed maphash.Seed) (uint64, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	var h maphash.Hash
	h.SetSeed(seed)
	_, err = io.Copy(&h, f)
	return h.Sum64(), errors.Join(err, f.Close())
}

// ErrNoSpace means that the host's own filesystem has no room for a file.
var ErrNoSpace = errors.New("the node's filesystem is full")

func replaceFile(path string, content io.Reader, mode fs.FileMode) (err error) {
	defer func() {
		if errors.Is(err, syscall.ENOSPC) {
			err = fmt.Errorf("%w: %w", ErrNoSpace, err)
		}
	}()
	dir := filepath.Dir(path)
	if err := makeDir(dir); err != nil {
		return err
	}
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if _, err := io.Copy(pending, content); err != nil {
		return err
	}
	if err := pending.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return SyncDir(dir)
}

// makeDir is os.MkdirAll that survives a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(makeDir(filepath.Dir(dir)), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(dir))
}

// RemoveFile removes a file, if it is there, in a way that survives a power cut.
func RemoveFile(path string) error {
	if err := os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes a directory's entries survive a power cut.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// WriteKernelFile writes a value to a file of sysfs, configfs or procfs, in one write and without a newline. It never makes the file.
func WriteKernelFile(path, value string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}
