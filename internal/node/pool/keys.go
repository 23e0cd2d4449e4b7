package node

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// verdictLife is how long a key is believed to fit, or not to. Only a zfs change-key by hand, of which no event tells, can change that.
const verdictLife = 6 * time.Hour

// keyhole remembers which keys fit one encryption root. Its lock is held during each command that takes a key.
type keyhole struct {
	sync.Mutex
	verdicts map[[sha256.Size]byte]bool
	// The verdicts were reached since then, with the root in this state.
	since  time.Time
	format zfs.KeyFormat
	locked bool
}

func (h *keyhole) reset(format zfs.KeyFormat, locked bool) {
	h.verdicts, h.since, h.format, h.locked = map[[sha256.Size]byte]bool{}, time.Now(), format, locked
}

// keyhole returns the root's, locked.
func (n *Node) keyhole(root *zfs.Dataset) *keyhole {
	entry, _ := n.keyholes.LoadOrStore(root.GUID, &keyhole{})
	h := entry.(*keyhole)
	h.Lock()
	if time.Since(h.since) > verdictLife || h.format != root.KeyFormat || h.locked != root.Locked {
		h.reset(root.KeyFormat, root.Locked)
	}
	return h
}

// KeyFits reports whether a key is that of an encryption root. It asks ZFS only about a key that it has not seen lately.
func (n *Node) KeyFits(ctx context.Context, root *zfs.Dataset, key zfs.Key) (bool, error) {
	h := n.keyhole(root)
	defer h.Unlock()
	if fits, known := h.verdicts[key.Sum()]; known {
		return fits, nil
	}
	err := n.ZFS.CheckKey(ctx, root, key)
	if err != nil && !errors.Is(err, zfs.ErrWrongKey) {
		return false, err
	}
	h.verdicts[key.Sum()] = err == nil
	return err == nil, nil
}

// ForgetKeys has every key of the root checked anew.
func (n *Node) ForgetKeys(root *zfs.Dataset) {
	h := n.keyhole(root)
	defer h.Unlock()
	clear(h.verdicts)
}

// Unlock loads the key of a locked root if it fits, mounts what that frees, and tells the subscribers.
func (n *Node) Unlock(ctx context.Context, root *zfs.Dataset, key zfs.Key) (fits bool, err error) {
	if fits, err = n.loadKey(ctx, root, key); !fits {
		return false, err
	}
	pool := zfs.PoolOf(root.Name)
	if err := n.Catalog.Refresh(ctx, pool); err != nil {
		return true, err
	}
	// Each Dataset reports its own mountpoint's trouble.
	if err := n.Mounts.MountUnlocked(ctx, root); err != nil {
		logr.FromContextOrDiscard(ctx).Info("some datasets stay unmounted", "cause", err.Error())
	}
	return true, n.RereadPool(ctx, pool)
}

func (n *Node) loadKey(ctx context.Context, root *zfs.Dataset, key zfs.Key) (fits bool, err error) {
	h := n.keyhole(root)
	defer h.Unlock()
	if fits, known := h.verdicts[key.Sum()]; known && !fits {
		return false, nil
	}
	switch err := n.ZFS.LoadKey(ctx, root, key); {
	case errors.Is(err, zfs.ErrWrongKey):
		h.verdicts[key.Sum()] = false
		return false, nil
	case err != nil:
		if now, _ := n.Catalog.Again(ctx, root); !now.Locked {
			// Somebody else was faster.
			return false, errors.Join(zfs.ErrChanging, n.RereadPool(ctx, zfs.PoolOf(root.Name)))
		}
		return false, err
	}
	h.reset(root.KeyFormat, false)
	h.verdicts[key.Sum()] = true
	return true, nil
}

// Lock unmounts the datasets that need a root's key, and unloads that. It fails with zfs.ErrBusy while one is in use.
func (n *Node) Lock(ctx context.Context, root *zfs.Dataset, datasets []*zfs.Dataset) error {
	h := n.keyhole(root)
	defer h.Unlock()
	if now, err := n.Catalog.Again(ctx, root); err != nil || now.Locked || now.Local[zfs.MarkKeyReleased] == "" {
		return err
	}
	err := n.Unmounting(ctx, func() error {
		for _, d := range slices.Backward(datasets) {
			if d.Mounted && mounts.IsMounted(d.Name) {
				if err := n.ZFS.Unmount(ctx, d.Name); err != nil {
					return err
				}
			}
		}
		return n.ZFS.UnloadKey(ctx, root.Name)
	}, datasets...)
	// Nobody is told, since no object has these datasets, and a failure would only be tried again at once.
	return errors.Join(err, n.Catalog.Refresh(ctx, zfs.PoolOf(root.Name)))
}

// Rekey gives an unlocked root another key. KeyFits then asks ZFS, since even a command that failed may have had its effect.
func (n *Node) Rekey(ctx context.Context, root *zfs.Dataset, key zfs.Key) (*zfs.Dataset, error) {
	h := n.keyhole(root)
	defer h.Unlock()
	clear(h.verdicts)
	// The name must still lead to the dataset that was checked.
	if _, err := n.Catalog.Again(ctx, root); err != nil {
		return root, err
	}
	err := n.ZFS.ChangeKey(ctx, root.Name, key)
	root, readErr := n.Catalog.Again(ctx, root)
	if readErr != nil {
		// The format on record may be the old one.
		n.Catalog.Forget(zfs.PoolOf(root.Name))
	}
	return root, errors.Join(err, readErr)
}

// RereadPool reads all of a pool's datasets and tells the subscribers, after a change of which no event tells.
func (n *Node) RereadPool(ctx context.Context, pool string) error {
	defer n.Publish(Change{Kind: PoolReread, Pool: pool})
	return n.Catalog.Refresh(ctx, pool)
}
