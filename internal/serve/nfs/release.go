package nfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

const (
	unlockFile = "/proc/fs/nfsd/unlock_filesystem"
	flushFile  = "/proc/net/rpc/nfsd.export/flush"
)

// revoke drops everybody's locks, open files and delegations on the filesystem at a path.
// Before Linux 6.9 the kernel drops only the locks of NFSv3.
func (s *Server) revoke(path string) error { return s.control(unlockFile, escape(path)) }

// control writes a line to a file of the kernel's NFS server, if that has it.
func (s *Server) control(name, line string) error {
	err := host.WriteKernelFile(filepath.Join(s.root, name), line+"\n")
	// A write can fail with ENOENT too, over a path in the line.
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op == "open" && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Release empties the kernel's cache of exports, which keeps a filesystem busy long after its last client has left.
// Clients do not notice: the cache fills again as they go on.
//
// The kernel gives each flush a second of its own, and frees nothing before the last one's second has come. So while
// flushes are queued, Release does not add one, and returns how long it is until the next would take effect.
func (s *Server) Release(ctx context.Context) (wait time.Duration, _ error) {
	if !s.running() {
		return 0, nil
	}
	text, err := os.ReadFile(filepath.Join(s.root, flushFile))
	if err != nil {
		return 0, err
	}
	last, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", flushFile, err)
	}
	if wait := time.Until(time.Unix(last+1, 0)); wait > 0 {
		return wait, nil
	}
	_, err = s.run.Run(ctx, host.Command{Name: "exportfs", Args: []string{"-f"}, Changes: true})
	return 0, err
}
