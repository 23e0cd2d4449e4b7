package mounts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ViewsDir holds the bind mounts through which shares hide their children. They are no users of a dataset.
const ViewsDir = "/run/zfs-operator/views"

// immutable is FS_IMMUTABLE_FL, the flag of chattr +i.
const immutable = 0x10

// BindAlone mounts the filesystem at source on a directory too, without what is or will be mounted inside it.
// It follows no link in the directory's path, whose end may lie in what clients write.
func BindAlone(source, dir string) error {
	if resolved, err := filepath.EvalSymlinks(dir); err != nil || resolved != dir {
		return cmp.Or(err, fmt.Errorf("%s leads through a symbolic link", dir))
	}
	if err := unix.Mount(source, dir, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("bind %s to %s: %w", source, dir, err)
	}
	return Isolate(dir)
}

// Isolate keeps a fresh bind mount from getting the mounts that are later made inside its source.
// To make it private is not enough: its copies in other namespaces, such as udev's, would still get them, and then
// outlast it and keep the dataset busy. So a clone takes its place, whose copies follow that clone alone.
func Isolate(dir string) error {
	tree, err := -1, unix.Mount("", dir, "", unix.MS_PRIVATE, "")
	if err == nil {
		tree, err = unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
		defer func() { _ = unix.Close(tree) }()
	}
	if err = errors.Join(err, unix.Unmount(dir, unix.MNT_DETACH)); err == nil {
		err = unix.MoveMount(tree, "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return &fs.PathError{Op: "isolate the mount on", Path: dir, Err: err}
	}
	return nil
}

// Seal makes directories of the filesystem at a mountpoint immutable, or with false writable again, although other
// filesystems are mounted on them. Whoever does not see those mounts would otherwise put files where they are hidden.
func Seal(mountpoint string, dirs []string, sealed bool) error {
	// A copy of the one mount, which is in no mount table and ends with its descriptor.
	tree, err := unix.OpenTree(unix.AT_FDCWD, mountpoint, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return &fs.PathError{Op: "look beneath the mounts in", Path: mountpoint, Err: err}
	}
	defer func() { _ = unix.Close(tree) }()
	root, err := os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d", tree))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, dir := range dirs {
		f, openErr := root.OpenFile(strings.TrimPrefix(dir, mountpoint+"/"), os.O_RDONLY|unix.O_DIRECTORY, 0)
		if sealErr := setImmutable(f, openErr, sealed); sealErr != nil {
			err = errors.Join(err, fmt.Errorf("set the flags of the directory beneath %s: %w", dir, sealErr))
		}
	}
	return err
}

// setImmutable takes the result of opening a directory. One that is absent or read-only needs nothing.
func setImmutable(dir *os.File, openErr error, on bool) error {
	if errors.Is(openErr, fs.ErrNotExist) {
		return nil
	} else if openErr != nil {
		return openErr
	}
	defer func() { _ = dir.Close() }()
	flags, err := unix.IoctlGetUint32(int(dir.Fd()), unix.FS_IOC_GETFLAGS)
	if err != nil || (flags&immutable != 0) == on {
		return err
	}
	if err := unix.IoctlSetPointerInt(int(dir.Fd()), unix.FS_IOC_SETFLAGS, int(flags^immutable)); !errors.Is(err, unix.EROFS) {
		return err
	}
	return nil
}

// RemoveMountpoint removes a directory on which nothing is mounted any more, if it is empty, be it sealed or not.
func RemoveMountpoint(dir string) {
	if errors.Is(unix.Rmdir(dir), unix.EPERM) {
		f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
		if setImmutable(f, err, false) == nil {
			_ = unix.Rmdir(dir)
		}
	}
}
