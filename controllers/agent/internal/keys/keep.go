// Package keys loads, checks and rotates the keys of ZPools and Datasets.
package keys

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// CheckRoot refuses a dataset that exists without the key of its own that the object asks for.
func CheckRoot(obj v1alpha1.Encryptable, d *zfs.Dataset) error {
	switch spec, _ := obj.Encryption(); {
	case spec == nil || d.IsEncryptionRoot():
		return nil
	case d.EncryptionRoot != "":
		return outcome.Stall(v1alpha1.ReasonCannotEncrypt, fmt.Sprintf(
			"%s exists and shares the key of %s: name the Secret on the object for that, and apply this one without spec.encryption", d.Name, d.EncryptionRoot))
	}
	return outcome.Stall(v1alpha1.ReasonCannotEncrypt, fmt.Sprintf(
		"%s exists and is not encrypted, which ZFS cannot change: apply this object without spec.encryption, or copy the data to a new encrypted Dataset", d.Name))
}

// Reconcile unlocks the object's dataset d, rotates its key as the spec asks, and describes the key in the status.
// The pool's cache then has the dataset as it is, and if that is locked there is an error.
// The steps are all that need approval, unless the error is one that base.Classify does not know.
func Reconcile(ctx context.Context, p *base.Pass, obj v1alpha1.Encryptable, d *zfs.Dataset) ([]base.PlanStep, error) {
	spec, status := obj.Encryption()
	specErr := CheckRoot(obj, d)
	if d.EncryptionRoot == "" {
		*status = v1alpha1.EncryptionStatus{}
		return nil, specErr
	}
	k, err := newRootPass(ctx, p, obj, d)
	if err != nil {
		return nil, err
	}
	defer k.describe(status)
	if spec == nil || specErr != nil {
		return nil, cmp.Or(k.reconcileInheritedKey(ctx), specErr)
	}
	return k.reconcileOwnKey(ctx, *spec)
}

// RequireUnlocked returns nil once a dataset that the object's is to be made from, or in, is unlocked.
func RequireUnlocked(ctx context.Context, p *base.Pass, obj v1alpha1.Encryptable, other *zfs.Dataset) error {
	if !other.Locked {
		return nil
	}
	k, err := newRootPass(ctx, p, obj, other)
	if err != nil {
		return err
	}
	if err := k.reconcileInheritedKey(ctx); k.root.Locked {
		return err
	}
	return nil
}

// rootPass is one pass's look at one encryption root.
type rootPass struct {
	*base.Pass
	paused bool
	root   *zfs.Dataset
	// state is that of the key if it is loaded, or empty while that is not known.
	state v1alpha1.KeyState
}

func newRootPass(ctx context.Context, p *base.Pass, obj v1alpha1.Encryptable, d *zfs.Dataset) (*rootPass, error) {
	root, err := p.Pool.EncryptionRoot(ctx, d)
	if err != nil {
		return nil, err
	}
	return &rootPass{Pass: p, paused: v1alpha1.IsPaused(obj), root: root}, nil
}

func (k *rootPass) describe(status *v1alpha1.EncryptionStatus) {
	switch {
	case k.root.Locked:
		status.Key = v1alpha1.KeyLocked
	case k.state != "":
		status.Key = k.state
	case status.Key == "" || status.Key == v1alpha1.KeyLocked:
		status.Key = v1alpha1.KeyLoaded
	}
	status.Root, status.Format, status.SecretName = k.root.Name, string(k.root.KeyFormat), k.recordedSecret()
}

// recordedSecret returns the name of the Secret that is on record with the root, or "".
func (k *rootPass) recordedSecret() string {
	if name := k.root.Local[zfs.MarkKeySecret]; len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	return ""
}

// reconcileInheritedKey sees to a key that the object's spec does not name. If no other object's does either, as when a clone
// outlives its origin, it uses the Secret on record. It never changes the key.
func (k *rootPass) reconcileInheritedKey(ctx context.Context) error {
	owner, err := k.owner(ctx)
	switch {
	case err != nil:
		return err
	case owner != "" && k.root.Locked:
		return outcome.Wait(v1alpha1.ReasonKeyNotLoaded, fmt.Sprintf("the key of %s is not loaded: see %s", k.root.Name, owner))
	case owner != "":
		k.state = v1alpha1.KeyLoaded
		return nil
	}
	if k.root, err = k.Pool.RecheckLocked(ctx, k.root); err != nil {
		return err
	}
	switch {
	case k.recordedSecret() == "" && k.root.Locked:
		return outcome.Stall(v1alpha1.ReasonKeyNotLoaded, fmt.Sprintf(
			"%s is encrypted and its key is not loaded: name its Secret in spec.encryption of its object, or run zfs load-key on the node",
			k.root.Name)).After(base.HostRecheck)
	case k.recordedSecret() == "":
		k.state = v1alpha1.KeyUnmanaged
		return nil
	case k.paused:
		return k.whilePaused()
	}
	s, fits, err := k.trySecret(ctx, k.recordedSecret())
	switch {
	case err != nil:
		return err
	case fits:
		return k.checkNotDeleted(s, "apply the object for "+k.root.Name+" again, with a copy of the Secret in spec.encryption")
	}
	return k.noKeyFits(s.whyNotUnlocking(k.root), "restore the Secret, or apply the object for "+k.root.Name+" again with spec.encryption")
}

// owner returns the kind and name of the object whose spec names the root's key, or "".
func (k *rootPass) owner(ctx context.Context) (string, error) {
	kind, name, _ := strings.Cut(string(k.root.Owner()), "/")
	switch k.root.Owner() {
	case zfs.PoolOwner(name):
		pool, err := base.Lookup[v1alpha1.ZPool](ctx, k.Client, name)
		if pool == nil || pool.Spec.Encryption == nil {
			return "", err
		}
	case zfs.DatasetOwner(name):
		d, err := base.Lookup[v1alpha1.Dataset](ctx, k.Client, name)
		// In the trash a root has another path, and its object's name may have been used again.
		if d == nil || d.Spec.Encryption == nil || zfs.PoolOf(k.root.Name)+"/"+d.PathInPool() != k.root.Name {
			return "", err
		}
	default:
		return "", nil
	}
	return kind + " " + name, nil
}

func (k *rootPass) whilePaused() error {
	if k.root.Locked {
		return outcome.Paused("the key of " + k.root.Name + " is not loaded")
	}
	return nil
}

// trySecret reports whether a Secret's key fits, and loads it if the root is locked.
func (k *rootPass) trySecret(ctx context.Context, name string) (s secret, fits bool, err error) {
	if s, err = readSecret(ctx, k.Client, k.Namespace, name); err != nil || s.flaw != "" {
		return s, false, err
	}
	if !k.root.Locked {
		fits, err = k.Pool.KeyFits(ctx, k.root, s.key)
		return s, fits, err
	}
	k.root, fits, err = k.Pool.LoadKey(ctx, k.root, s.key)
	return s, fits, err
}

// checkNotDeleted warns of a Secret that fits, and that only our finalizer keeps.
func (k *rootPass) checkNotDeleted(s secret, fix string) error {
	if s.object.DeletionTimestamp == nil {
		k.state = v1alpha1.KeyLoaded
		return nil
	}
	k.state = v1alpha1.KeyAtRisk
	return outcome.Stall(v1alpha1.ReasonKeyAtRisk, fmt.Sprintf(
		"Secret %s, which holds the key of %s, was deleted and stays only while it is in use: %s", s.name, k.root.Name, fix))
}

// noKeyFits is the problem of a root that no Secret unlocks.
func (k *rootPass) noKeyFits(cause, fix string) error {
	if k.root.Locked {
		return outcome.Stall(v1alpha1.ReasonKeyNotLoaded, fmt.Sprintf(
			"%s is locked, and nothing in it is served: %s; %s", k.root.Name, cause, fix)).After(base.HostRecheck)
	}
	k.state = v1alpha1.KeyAtRisk
	return outcome.Stall(v1alpha1.ReasonKeyAtRisk, fmt.Sprintf("the next reboot will lock %s: %s; %s", k.root.Name, cause, fix))
}
