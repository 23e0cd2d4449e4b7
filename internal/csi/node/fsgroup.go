package node

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// The rights that a pod's fsGroup gets, as the kubelet gives them.
const (
	groupFileBits = 0o660
	groupDirBits  = 0o770 | unix.S_ISGID
)

// applyFSGroup gives a claim's files to the pod's fsGroup. A static volume's belong to whoever else uses them.
func (s *Server) applyFSGroup(ctx context.Context, r *record, static bool, group string) error {
	if group == "" || static || r.Raw {
		return nil
	}
	gid, err := strconv.ParseUint(group, 10, 31)
	if err != nil {
		return invalid("the volume mount group %.40q is not a group id", group)
	}
	if err := s.mounter.SetGroup(r.Mountpoint, int(gid)); err != nil {
		s.cluster.Warn(ctx, r.Volume, "GroupNotApplied", fmt.Errorf("not every file could be given to the fsGroup %d: %w", gid, err))
	}
	return nil
}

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
