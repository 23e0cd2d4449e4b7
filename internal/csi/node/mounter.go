package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/csi/node/tools"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// mountTable is the mounts at some paths. It is our only way to learn what is mounted: looking at a mountpoint can hang or fail.
type mountTable []*mountinfo.Info

// at returns the topmost mount at a path, or nil.
func (t mountTable) at(path string) *mountinfo.Info {
	for _, m := range slices.Backward(t) {
		if m.Mountpoint == path {
			return m
		}
	}
	return nil
}

func sameSource(a, b *mountinfo.Info) bool {
	return a.Major == b.Major && a.Minor == b.Minor && a.Root == b.Root
}

// unmountKind says what an unmount may have to wait for.
type unmountKind int

const (
	// unbind removes one of several mounts of a filesystem, which takes no I/O.
	unbind unmountKind = iota
	// flushAndUnmount removes the last mount, which writes what is dirty.
	flushAndUnmount
	// forceUnmount gives up what is dirty, and does not wait for the mount's users.
	forceUnmount
)

type mounter interface {
	// Table returns the mounts at these paths.
	Table(paths ...string) (mountTable, error)
	Mount(ctx context.Context, fsType, source, path string, options mountOptions) error
	// Bind honours the options that belong to a mount, and ignores those that belong to its filesystem.
	Bind(source, path string, options mountOptions) error
	// Isolate keeps what is later mounted inside a bind mount's source from appearing in it.
	Isolate(path string) error
	// SetGroup gives the files at a path to a group, unless its top directory shows that this has been done.
	SetGroup(path string, gid int) error
	Unmount(ctx context.Context, path string, kind unmountKind) error
	// Sync returns nil once the filesystem's server has taken or refused all that was dirty.
	Sync(ctx context.Context, path string) error
	Statfs(path string) (unix.Statfs_t, error)
}

// hostMounter mounts on the host. It leaves what can block for good to child processes, so that this one can always be restarted.
type hostMounter struct{ run host.Runner }

func (hostMounter) Table(paths ...string) (mountTable, error) {
	return mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		return !slices.Contains(paths, m.Mountpoint), false
	})
}

func (h hostMounter) Mount(ctx context.Context, fsType, source, path string, options mountOptions) error {
	// Replaying a journal can take long.
	timeout := 10 * time.Minute
	if fsType == "nfs" {
		timeout = 30 * time.Second
		if err := tools.Require("mount.nfs"); err != nil {
			return err
		}
	}
	args := []string{"-t", fsType, "-o", strings.Join(options, ",")}
	if !options.readOnly() {
		// Otherwise mount settles for read-only on a write-protected device.
		args = append(args, "-w")
	}
	_, err := tools.Run(ctx, h.run, host.Command{
		Name: "mount", Args: append(args, source, path), Timeout: timeout, Scope: path, Changes: true,
	})
	return err
}

func (h hostMounter) Bind(source, path string, options mountOptions) error {
	if err := unix.Mount(source, path, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("bind %s to %s: %w", source, path, err)
	}
	if bindFlags(nil, options) == 0 {
		return nil
	}
	table, err := h.Table(path)
	if m := table.at(path); m != nil {
		err = unix.Mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|bindFlags(splitOptions(m.Options), options), "")
	} else if err == nil {
		err = errors.New("the mount table does not show it")
	}
	if err != nil {
		return errors.Join(fmt.Errorf("set the options of %s: %w", path, err), unix.Unmount(path, unix.UMOUNT_NOFOLLOW))
	}
	return nil
}

func (hostMounter) Isolate(path string) error { return mounts.Isolate(path) }

// bindFlags adds the wanted options to those that a bind mount has inherited. It never lifts a restriction.
func bindFlags(inherited, wanted mountOptions) (flags uintptr) {
	const atime = unix.MS_NOATIME | unix.MS_RELATIME | unix.MS_STRICTATIME
	if inherited.readOnly() || wanted.readOnly() {
		flags = unix.MS_RDONLY
	}
	for _, option := range slices.Concat(inherited, wanted) {
		switch option {
		case "nosuid":
			flags |= unix.MS_NOSUID
		case "nodev":
			flags |= unix.MS_NODEV
		case "noexec":
			flags |= unix.MS_NOEXEC
		case "nosymfollow":
			flags |= unix.MS_NOSYMFOLLOW
		case "nodiratime":
			flags |= unix.MS_NODIRATIME
		case "noatime":
			flags = flags&^atime | unix.MS_NOATIME
		case "relatime":
			flags = flags&^atime | unix.MS_RELATIME
		case "strictatime":
			flags = flags&^atime | unix.MS_STRICTATIME
		}
	}
	return flags
}

func (h hostMounter) Unmount(ctx context.Context, path string, kind unmountKind) error {
	if kind == unbind {
		if err := unix.Unmount(path, unix.UMOUNT_NOFOLLOW); err != nil {
			return &os.PathError{Op: "unmount", Path: path, Err: err}
		}
		return nil
	}
	// Neither umount nor a helper of its may look at the path.
	c := host.Command{Name: "umount", Args: []string{"--no-canonicalize", "--internal-only", path}, Scope: path, Changes: true}
	if kind == forceUnmount {
		// This is what frees a command that is stuck on the path, so it has a scope of its own.
		c.Args, c.Scope, c.Timeout = append([]string{"--force", "--lazy"}, c.Args...), "abandon "+path, 15*time.Second
	}
	_, err := tools.Run(ctx, h.run, c)
	return err
}

func (h hostMounter) Sync(ctx context.Context, path string) error {
	_, err := tools.Run(ctx, h.run, host.Command{Name: "sync", Args: []string{"-f", path}, Timeout: 15 * time.Second, Scope: path})
	if tools.ExitCode(err) > 0 {
		return nil
	}
	return err
}

func (hostMounter) Statfs(path string) (stat unix.Statfs_t, err error) {
	// An XFS that has shut down fails only the stat.
	if _, err := os.Stat(path); err != nil {
		return stat, err
	}
	err = unix.Statfs(path, &stat)
	return stat, err
}

// The rights that a pod's fsGroup gets, as the kubelet gives them.
const (
	groupFileBits = 0o660
	groupDirBits  = 0o770 | unix.S_ISGID
)

func (hostMounter) SetGroup(path string, gid int) error {
	var top unix.Stat_t
	if err := unix.Stat(path, &top); err != nil || (int(top.Gid) == gid && top.Mode&groupDirBits == groupDirBits) {
		return err
	}
	return mounts.Walk(path, func(f *os.File, info fs.FileInfo) error {
		have := info.Sys().(*syscall.Stat_t)
		mode := have.Mode | groupFileBits
		if info.IsDir() {
			mode |= groupDirBits
		}
		if int(have.Gid) != gid {
			// This clears the setuid bit, which the new mode puts back.
			if err := f.Chown(-1, gid); err != nil {
				return err
			}
		} else if mode == have.Mode {
			return nil
		}
		return os.NewSyscallError("chmod "+f.Name(), unix.Fchmod(int(f.Fd()), mode&^unix.S_IFMT))
	})
}
