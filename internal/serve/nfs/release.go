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

// revoke drops the locks, open files and delegations on a withdrawn export. A client that has been cut off cannot
// give them back, and they would keep the dataset busy. Before Linux 6.9 the kernel drops only the locks.
func (s *Server) revoke(e Export, foreign foreignExports) error {
	mounts, err := s.mounts.read()
	if err != nil {
		return err
	}
	// The kernel acts on whichever filesystem is at the path.
	if !s.running() || mounts.Require(e.Dataset, e.Path) != nil || foreign.exporter(e.Path) != "" {
		return nil
	}
	control, err := os.OpenFile(filepath.Join(s.root, unlockFile), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = control.WriteString(escape(e.Path) + "\n")
	return errors.Join(err, control.Close())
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
