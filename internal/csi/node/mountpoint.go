package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// makeMountpoint makes a directory, or for a device an empty file. Nothing may be mounted there.
func makeMountpoint(path string, file bool) error {
	if !file {
		return os.MkdirAll(path, 0o750)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// clearMountpoint unmounts all that is at a path, and removes it if it is then an empty directory or an empty file.
func (s *Server) clearMountpoint(ctx context.Context, path string, kind unmountKind) error {
	for previous := -1; ; {
		table, err := s.mounter.Table(path)
		if err != nil {
			return err
		}
		left := len(table)
		if left == 0 {
			return removeEmpty(path)
		}
		if previous >= 0 && left >= previous {
			return fmt.Errorf("%s is still mounted, although unmounting it succeeded", path)
		}
		if err := s.mounter.Unmount(ctx, path, kind); err != nil {
			return err
		}
		previous = left
	}
}

func removeEmpty(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.IsDir(), info.Mode().IsRegular() && info.Size() == 0:
		return os.Remove(path)
	}
	return fmt.Errorf("%s is neither a directory nor an empty file, so it is left alone", path)
}

// mountsOf returns the mounts at a volume's staged mountpoint, at its targets, and at any further paths.
func (s *Server) mountsOf(r *record, paths ...string) (mountTable, error) {
	return s.mounter.Table(append(paths, r.mountpoints()...)...)
}
