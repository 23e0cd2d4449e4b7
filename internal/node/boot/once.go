package boot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/node"
)

// StateDir is where the host keeps our records and the boot unit's binary.
const StateDir = "/var/lib/zfs-operator"

// doneFile is on a tmpfs, so it is gone after a reboot.
const doneFile = "/run/zfs-operator-restored"

// ErrLocked means that another process of ours is at work on this node.
var ErrLocked = errors.New("another agent or the boot unit is at work on this node")

// Lock makes this process the node's only writer until it exits.
func Lock() error {
	if err := os.MkdirAll(StateDir, 0o700); err != nil {
		return err
	}
	fd, err := unix.Open(filepath.Join(StateDir, "lock"), unix.O_CREAT|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	if err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return errors.Join(ErrLocked, unix.Close(fd))
	}
	return err
}

// RestoreOnce calls Restore unless that has been done since the node booted.
// A restarted agent thus leaves alone what was paused and exported by hand.
func RestoreOnce(ctx context.Context, n *node.Node) error {
	if _, err := os.Stat(doneFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(Restore(ctx, n), os.WriteFile(doneFile, nil, 0o600))
}
