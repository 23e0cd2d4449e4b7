package mounts

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// Walk calls change with each directory and regular file of the filesystem at dir, and with dir itself last, so that
// this shows whether a walk has ended. Tenants write the tree, so nothing in it can lead the walk elsewhere.
// One failure does not stop the rest, and the first is returned.
func Walk(dir string, change func(*os.File, fs.FileInfo) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	top, err := root.Stat(".")
	if err != nil {
		return err
	}
	return walk(root, deviceOf(top), change)
}

func deviceOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Dev }

func walk(dir *os.Root, device uint64, change func(*os.File, fs.FileInfo) error) error {
	return visit(dir, ".", device, func(self *os.File, info fs.FileInfo) error {
		entries, err := self.ReadDir(-1)
		for _, entry := range entries {
			var entryErr error
			switch {
			case entry.Type().IsRegular():
				entryErr = visit(dir, entry.Name(), device, change)
			case entry.IsDir() && entry.Name() != ".zfs":
				var inner *os.Root
				if inner, entryErr = dir.OpenRoot(entry.Name()); entryErr == nil {
					entryErr = cmp.Or(walk(inner, device, change), inner.Close())
				}
			}
			// Pods may be at work in it.
			if !errors.Is(entryErr, fs.ErrNotExist) {
				err = cmp.Or(err, entryErr)
			}
		}
		return cmp.Or(err, change(self, info))
	})
}

func visit(dir *os.Root, name string, device uint64, change func(*os.File, fs.FileInfo) error) error {
	// It may have become a pipe since it was listed.
	f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil || deviceOf(info) != device {
		return err
	}
	return change(f, info)
}
