// Package boot serves what the host has on record after a reboot, with no help from Kubernetes.
package boot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// devicePatience allows for udev being busy with every disk and zvol of the node.
const devicePatience = 2 * time.Minute

// errNoKey is no failure: only the agent can get a key, and it then serves the zvol.
var errNoKey = errors.New("its key is not loaded")

// Restore imports, then mounts, and only then serves. What fails is left out, and the rest goes on.
func Restore(ctx context.Context, n *node.Node) error {
	records, err := n.PoolRecords.List()
	errs := []error{err, tune(ctx, n)}
	if len(records) > 0 {
		if err := n.LoadZFS(ctx); err != nil {
			return err
		}
		leftBehind := askPeers(ctx, n)
		pools, err := importAll(ctx, n, records)
		errs = append(errs, err, withdrawStale(ctx, n, pools, leftBehind()), n.Pools.MountAll(ctx, pools...))
	}
	errs = append(errs, n.NFS.Restore(ctx))
	exports, err := n.Exports()
	errs = append(errs, err, sidelineMissing(ctx, n, exports), n.SMB.Restore(ctx))
	// Side by side, since each protocol first loads its own modules.
	var serving sync.WaitGroup
	var iscsiErr, nvmeErr error
	serving.Go(func() { iscsiErr = serveTargets(ctx, n, exports, node.ProtocolISCSI) })
	serving.Go(func() { nvmeErr = serveTargets(ctx, n, exports, node.ProtocolNVMe) })
	serving.Wait()
	return errors.Join(append(errs, iscsiErr, nvmeErr)...)
}

func serveTargets(ctx context.Context, n *node.Node, exports node.Exports, protocol node.Protocol) error {
	var errs []error
	for _, target := range exports.Where(func(e node.Export) bool { return e.Protocol == protocol }) {
		err := awaitZvol(ctx, n, target)
		if err == nil {
			err = target.Serve(ctx)
		}
		if err != nil && !errors.Is(err, errNoKey) {
			errs = append(errs, fmt.Errorf("the %s target of %s: %w", target.Protocol, target.Owner, err))
		}
	}
	return errors.Join(errs...)
}

// sidelineMissing keeps the NFS shares of a pool that could not be imported from holding up the clients of the others.
func sidelineMissing(ctx context.Context, n *node.Node, exports node.Exports) (err error) {
	for _, e := range exports {
		if e.Protocol == node.ProtocolNFS && n.ZFS.Check(zfs.PoolOf(e.Dataset)) != nil {
			err = errors.Join(err, n.NFS.Sideline(ctx, e.Owner))
		}
	}
	return err
}

// tune comes first, because some parameters govern an import.
func tune(ctx context.Context, n *node.Node) error {
	settings, tuned, err := n.Tuning.Saved()
	if !tuned {
		return err
	}
	if err := n.LoadZFS(ctx); err != nil {
		return err
	}
	return n.Tuning.Apply(settings)
}

// importAll returns the pools that are imported afterwards. The host's own units may have imported them already.
func importAll(ctx context.Context, n *node.Node, records []node.PoolRecord) (imported []string, err error) {
	var absent []node.PoolRecord
	for _, record := range records {
		if record.GUID == "" || record.Exported || record.Destroyed {
			continue
		}
		switch guid, readErr := n.ZFS.PoolGUID(ctx, record.Name); {
		case errors.Is(readErr, zfs.ErrNotImported):
			absent = append(absent, record)
		case readErr != nil:
			err = errors.Join(err, readErr)
		case guid != record.GUID:
			err = errors.Join(err, fmt.Errorf("the imported pool %s is not the one on record (GUID %s)", record.Name, record.GUID))
		default:
			imported = append(imported, record.Name)
		}
	}
	if len(absent) == 0 {
		return imported, err
	}
	survey, surveyErr := n.Survey(ctx)
	if surveyErr != nil {
		return imported, errors.Join(err, surveyErr)
	}
	for _, record := range absent {
		found := survey.ByGUID(record.GUID)
		if found == nil || found.Name != record.Name {
			err = errors.Join(err, fmt.Errorf("pool %s (GUID %s) is not on this node's disks", record.Name, record.GUID))
			continue
		}
		found.AltRoot = record.AltRoot
		if importErr := n.ZFS.Import(ctx, *found, survey.Candidates); importErr != nil {
			err = errors.Join(err, importErr)
		} else {
			imported = append(imported, record.Name)
		}
	}
	return imported, err
}

// awaitZvol waits for the device of a target's zvol, which must still have the target's identity in its mark.
func awaitZvol(ctx context.Context, n *node.Node, target node.Export) error {
	name, mark := target.Dataset, zfs.MarkSerial
	if target.Protocol == node.ProtocolNVMe {
		mark = zfs.MarkUUID
	}
	zvol, err := n.Pools.Of(name).Get(ctx, name)
	switch {
	case err != nil:
		return err
	case zvol == nil || zvol.Local[mark] != target.Serial:
		return fmt.Errorf("%s is not the zvol that it served", name)
	case zvol.Locked:
		return errNoKey
	case zvol.Hidden:
		return fmt.Errorf("%s has no device: its volmode is none", name)
	}
	return n.WaitForDevice(ctx, name, devicePatience)
}

// doneFile is on a tmpfs, so it is gone after a reboot.
const doneFile = "/run/zfs-operator-restored"

// ErrLocked means that another process of ours is at work on this node.
var ErrLocked = errors.New("another agent or the boot unit is at work on this node")

// Lock makes this process the node's only writer until it exits.
func Lock() error {
	if err := os.MkdirAll(host.StateDir, 0o700); err != nil {
		return err
	}
	fd, err := unix.Open(filepath.Join(host.StateDir, "lock"), unix.O_CREAT|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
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
