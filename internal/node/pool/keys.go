package pool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// keyCheckLife is how long a key is believed to fit, or not to. Only a zfs change-key by hand, of which no event tells, can change that.
const keyCheckLife = 6 * time.Hour

// keyChecks remembers which keys fit one encryption root, by their hashes.
type keyChecks struct {
	fits map[[sha256.Size]byte]bool
	// The checks were made since then, with the root in this state.
	since  time.Time
	format zfs.KeyFormat
	locked bool
}

func (c *keyChecks) reset(format zfs.KeyFormat, locked bool) {
	*c = keyChecks{fits: map[[sha256.Size]byte]bool{}, since: time.Now(), format: format, locked: locked}
}

// withKey runs one command at a time that takes the key of a root.
func (p *Pool) withKey(ctx context.Context, root *zfs.Dataset, command func(*keyChecks) error) error {
	unlock, err := p.serialize(ctx, "key", root.GUID)
	if err != nil {
		return err
	}
	defer unlock()
	entry, _ := p.keys.LoadOrStore(root.GUID, &keyChecks{})
	checks := entry.(*keyChecks)
	if time.Since(checks.since) > keyCheckLife || checks.format != root.KeyFormat || checks.locked != root.Locked {
		checks.reset(root.KeyFormat, root.Locked)
	}
	return command(checks)
}

// EncryptionRoot returns the dataset whose key an encrypted one has.
func (p *Pool) EncryptionRoot(ctx context.Context, d *zfs.Dataset) (*zfs.Dataset, error) {
	root, err := p.Get(ctx, d.EncryptionRoot)
	if err == nil && (root == nil || !root.IsEncryptionRoot() || root.Locked != d.Locked) {
		// The two were read at different times.
		return nil, cmp.Or(p.Resync(ctx), zfs.ErrChanging)
	}
	return root, err
}

// RecheckLocked looks whether a root's key was loaded by hand, of which no event tells. With an error it returns root.
func (p *Pool) RecheckLocked(ctx context.Context, root *zfs.Dataset) (_ *zfs.Dataset, err error) {
	if !root.Locked {
		return root, nil
	}
	if root, err = p.Reload(ctx, root); err != nil || root.Locked {
		return root, err
	}
	return root, p.Resync(ctx)
}

// KeyFits reports whether a key is that of an encryption root. It asks ZFS only about a key that it has not seen lately.
func (p *Pool) KeyFits(ctx context.Context, root *zfs.Dataset, key zfs.Key) (fits bool, err error) {
	err = p.withKey(ctx, root, func(checks *keyChecks) error {
		if _, known := checks.fits[key.Hash()]; !known {
			err := p.zfs.CheckKey(ctx, root, key)
			if err != nil && !errors.Is(err, zfs.ErrWrongKey) {
				return err
			}
			checks.fits[key.Hash()] = err == nil
		}
		fits = checks.fits[key.Hash()]
		return nil
	})
	return fits, err
}

// ForgetKeys has every key of the root checked anew.
func (p *Pool) ForgetKeys(ctx context.Context, root *zfs.Dataset) error {
	return p.withKey(ctx, root, func(checks *keyChecks) error {
		clear(checks.fits)
		return nil
	})
}

// LoadKey unlocks a root if the key fits, and mounts what that frees. It returns the root as it then is, with an error too.
func (p *Pool) LoadKey(ctx context.Context, root *zfs.Dataset, key zfs.Key) (_ *zfs.Dataset, fits bool, err error) {
	err = p.withKey(ctx, root, func(checks *keyChecks) (err error) {
		fits, err = p.loadKey(ctx, root, key, checks)
		return err
	})
	if !fits {
		return root, false, err
	}
	if _, err := p.refresh(ctx, p.Name, true); err != nil {
		return root, true, err
	}
	// Each Dataset reports its own mountpoint's trouble.
	if err := p.mountUnlocked(ctx, root); err != nil {
		logr.FromContextOrDiscard(ctx).Info("some datasets stay unmounted", "cause", err.Error())
	}
	if err = p.Resync(ctx); err == nil {
		root, err = p.Reload(ctx, root)
	}
	return root, true, err
}

func (p *Pool) loadKey(ctx context.Context, root *zfs.Dataset, key zfs.Key, checks *keyChecks) (fits bool, _ error) {
	if fits, known := checks.fits[key.Hash()]; known && !fits {
		return false, nil
	}
	switch err := p.zfs.LoadKey(ctx, root, key); {
	case errors.Is(err, zfs.ErrWrongKey):
		checks.fits[key.Hash()] = false
		return false, nil
	case err != nil:
		if now, _ := p.RecheckLocked(ctx, root); !now.Locked {
			// Somebody else was faster.
			return false, zfs.ErrChanging
		}
		return false, err
	}
	checks.reset(root.KeyFormat, false)
	checks.fits[key.Hash()] = true
	return true, nil
}

// UnloadKey unmounts the datasets that need the key of a released root, and locks it. It fails with zfs.ErrBusy while one is in use.
func (p *Pool) UnloadKey(ctx context.Context, root *zfs.Dataset, datasets []*zfs.Dataset) error {
	return p.withKey(ctx, root, func(*keyChecks) error {
		if now, err := p.Reload(ctx, root); err != nil || now.Locked || now.Local[zfs.MarkKeyReleased] == "" {
			return err
		}
		err := p.host.Unmounting(ctx, func() error {
			for _, d := range slices.Backward(datasets) {
				if d.Mounted && mounts.IsMounted(d.Name) {
					if err := p.zfs.Unmount(ctx, d.Name); err != nil {
						return err
					}
				}
			}
			return p.zfs.UnloadKey(ctx, root.Name)
		}, datasets...)
		// Nobody is told, since no object has these datasets, and a failure would only be tried again at once.
		_, readErr := p.refresh(ctx, p.Name, true)
		return errors.Join(err, readErr)
	})
}

// RetainKey takes back the release of a root's key, which may be being unloaded. It returns the root as it then is, with an error too.
func (p *Pool) RetainKey(ctx context.Context, root *zfs.Dataset) (*zfs.Dataset, error) {
	err := p.withKey(ctx, root, func(*keyChecks) (err error) {
		root, err = p.Inherit(ctx, root, zfs.MarkKeyReleased)
		return err
	})
	return root, err
}

// ChangeKey gives an unlocked dataset another key, and makes it a root if it was none. It returns it as it then is, with an error too.
// KeyFits then asks ZFS, since even a command that failed may have had its effect.
func (p *Pool) ChangeKey(ctx context.Context, d *zfs.Dataset, key zfs.Key) (*zfs.Dataset, error) {
	wasRoot := d.IsEncryptionRoot()
	err := p.withKey(ctx, d, func(checks *keyChecks) (readErr error) {
		clear(checks.fits)
		// The name must still lead to the dataset that was checked.
		if _, err := p.Reload(ctx, d); err != nil {
			return err
		}
		err := p.zfs.ChangeKey(ctx, d.Name, key)
		if d, readErr = p.Reload(ctx, d); readErr != nil {
			// The format in the cache may be the old one.
			p.forget()
		}
		return errors.Join(err, readErr)
	})
	if !wasRoot && d.IsEncryptionRoot() {
		// All that shared its key has a new root.
		err = errors.Join(err, p.Resync(ctx))
	}
	return d, err
}

// SetKeySecret records on a root which Secret has its key. It returns the root as it then is, with an error too.
func (p *Pool) SetKeySecret(ctx context.Context, root *zfs.Dataset, secret string) (*zfs.Dataset, error) {
	root, err := p.SetProperties(ctx, root, zfs.Properties{zfs.MarkKeySecret: secret})
	if err == nil {
		// The Datasets that share the key hold the former Secret until they have seen this.
		p.host.DatasetsChanged(p.Name)
	}
	return root, err
}
