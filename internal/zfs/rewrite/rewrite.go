// Package rewrite writes a filesystem's files anew in short commands, so that the work can stop and go on at any point.
package rewrite

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// One command gets about this much.
const (
	batchFiles = 256
	batchBytes = 1 << 30
)

// Position is how far a walk has come. Its zero value is the start.
type Position struct {
	// Path is the last file, below the top. Offset is where to go on in it, or 0 if it is done.
	Path   string
	Offset int64
	// Bytes counts allocated space.
	Bytes, Files, Skipped int64
	SkipCause             string
}

// Walk goes through the regular files of one filesystem, in the order of their names. It follows no link.
type Walk struct {
	Top string
	// Run rewrites some files, as zfs.Client.Rewrite does.
	Run func(zfs.Rewrite) (skipped int, cause string, err error)
	// Enough is asked after each command whether to stop for now.
	Enough func() bool

	// limit stands in for batchBytes in tests.
	limit  int64
	device uint64
	// done is the position after the last command, and next that after the batch.
	done, next Position
	batch      []string
}

var errEnough = errors.New("enough for now")

// From goes on from a position, and returns the one that it has reached, with an error too.
func (w *Walk) From(start Position) (reached Position, finished bool, err error) {
	top, err := os.Stat(w.Top)
	if err != nil {
		return start, false, err
	}
	w.limit, w.device, w.done, w.next, w.batch = cmp.Or(w.limit, batchBytes), statOf(top).Dev, start, start, nil
	if err = w.directory(""); err == nil {
		if err = w.flush(); err == nil || errors.Is(err, errEnough) {
			return w.next, true, nil
		}
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return w.done, false, err
}

func statOf(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func (w *Walk) directory(dir string) error {
	entries, err := os.ReadDir(filepath.Join(w.Top, dir))
	if err != nil && dir == "" {
		return err
	}
	w.skipOn(err)
	last := strings.Split(w.next.Path, "/")
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if path == ".zfs" || (!entry.IsDir() && !entry.Type().IsRegular()) {
			continue
		}
		// A directory on the way to the last file counts as equal to it.
		parts := strings.Split(path, "/")
		order := slices.Compare(parts, last[:min(len(parts), len(last))])
		if order < 0 || (order == 0 && !entry.IsDir() && w.next.Offset == 0) {
			continue
		}
		if err := w.visit(path); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walk) visit(path string) error {
	info, err := os.Lstat(filepath.Join(w.Top, path))
	switch {
	case err != nil:
		w.skipOn(err)
		return nil
	case statOf(info).Dev != w.device:
		return nil
	case info.IsDir():
		return w.directory(path)
	}
	allocated := statOf(info).Blocks * 512
	if allocated > w.limit {
		return w.largeFile(path, info.Size(), allocated)
	}
	w.batch = append(w.batch, filepath.Join(w.Top, path))
	w.next.Path, w.next.Offset = path, 0
	w.next.Bytes += allocated
	if len(w.batch) < batchFiles && w.next.Bytes-w.done.Bytes < w.limit {
		return nil
	}
	return w.flush()
}

// skipOn does not count what was deleted meanwhile.
func (w *Walk) skipOn(err error) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.skip(1, err.Error())
	}
}

func (w *Walk) skip(count int, cause string) {
	w.next.Skipped += int64(count)
	w.next.SkipCause = cmp.Or(w.next.SkipCause, cause)
}

func (w *Walk) flush() error {
	if len(w.batch) == 0 {
		return nil
	}
	skipped, cause, err := w.Run(zfs.Rewrite{Paths: w.batch})
	if err != nil {
		return err
	}
	w.next.Files += int64(len(w.batch) - skipped)
	w.skip(skipped, cause)
	w.batch = nil
	return w.commit()
}

func (w *Walk) commit() error {
	if w.done = w.next; w.Enough() {
		return errEnough
	}
	return nil
}

func (w *Walk) largeFile(path string, size, allocated int64) error {
	if err := w.flush(); err != nil {
		return err
	}
	if w.next.Path != path {
		w.next.Path, w.next.Offset = path, 0
	}
	// Holes cost nothing, so a sparse file gets longer ranges.
	const mostSparse = 64
	length := w.limit * min(max(size/allocated, 1), mostSparse)
	for {
		skipped, cause, err := w.Run(zfs.Rewrite{Paths: []string{filepath.Join(w.Top, path)}, Offset: w.next.Offset, Length: length})
		if err != nil {
			return err
		}
		covered := max(min(length, size-w.next.Offset), 0)
		w.next.Bytes += int64(float64(allocated) * float64(covered) / float64(max(size, 1)))
		if w.next.Offset += length; skipped > 0 || w.next.Offset >= size {
			w.next.Offset = 0
			w.next.Files += int64(1 - skipped)
			w.skip(skipped, cause)
		}
		if err := w.commit(); err != nil || w.next.Offset == 0 {
			return err
		}
	}
}
