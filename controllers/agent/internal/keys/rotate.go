package keys

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// afterRekey is how soon the status follows an approved change of key.
const afterRekey = 200 * time.Millisecond

// reconcileOwnKey sees to the key that the object's spec names. Which Secret fits is all the state that a rotation has,
// so one that was cut short is either done or starts again.
func (k *rootPass) reconcileOwnKey(ctx context.Context, spec v1alpha1.Encryption) (_ []base.PlanStep, err error) {
	if k.root, err = k.Pool.RecheckLocked(ctx, k.root); err != nil {
		return nil, err
	}
	if k.paused {
		// A repair by hand may change the key.
		return nil, cmp.Or(k.Pool.ForgetKeys(ctx, k.root), k.whilePaused())
	}
	current, fits, err := k.trySecret(ctx, spec.SecretName)
	if err != nil {
		return nil, err
	}
	if fits {
		return nil, k.recordSecret(ctx, current)
	}
	cause := current.whyNotUnlocking(k.root)
	if spec.PreviousSecretName != "" {
		previous, fits, err := k.trySecret(ctx, spec.PreviousSecretName)
		if err != nil {
			return nil, err
		}
		if fits {
			return nil, k.rotate(ctx, previous, spec.SecretName)
		}
		cause += ", and " + previous.whyNotUnlocking(k.root)
	}

	fix := "put the right key into Secret " + spec.SecretName
	if last := k.recordedSecret(); last != "" && last != spec.SecretName && last != spec.PreviousSecretName {
		fix = fmt.Sprintf("name Secret %s, which fitted last, in secretName, or in previousSecretName to rotate", last)
	}
	if k.root.Locked {
		return nil, k.noKeyFits(cause, fix)
	}
	next, err := readAndProtect(ctx, k.Agent, spec.SecretName)
	switch {
	case err != nil:
		return nil, err
	case next.flaw != "":
		return nil, k.noKeyFits(cause, fix+". If that key is lost, name a Secret with a new one, and approve the plan that then appears")
	case next.differs(current):
		return nil, zfs.ErrChanging
	}
	return []base.PlanStep{k.rekeyStep(next)}, k.noKeyFits(cause, fmt.Sprintf(
		"%s. If that key is lost, make this the key by putting status.plan.id into the annotation %s", fix, v1alpha1.ApproveAnnotation))
}

func (s secret) differs(other secret) bool {
	return other.flaw != "" || s.key.Hash() != other.key.Hash()
}

// recordSecret puts the Secret that fits on record.
func (k *rootPass) recordSecret(ctx context.Context, s secret) (err error) {
	if k.recordedSecret() != s.name {
		if k.root, err = k.Pool.SetKeySecret(ctx, k.root, s.name); err != nil {
			return err
		}
	}
	return k.checkNotDeleted(s, "copy it to another name, and put that into spec.encryption.secretName")
}

func (k *rootPass) rotate(ctx context.Context, previous secret, to string) (err error) {
	next, err := readAndProtect(ctx, k.Agent, to)
	if err != nil {
		return err
	}
	if next.flaw != "" {
		return cmp.Or(k.recordSecret(ctx, previous), error(outcome.Stall(v1alpha1.ReasonBadSecret, fmt.Sprintf(
			"%s, so the key in Secret %s stays in force: put the new passphrase or hex key into Secret %s", next.flaw, previous.name, to))))
	}
	return k.rekey(ctx, next)
}

// rekey believes that the new key fits only once ZFS has said so.
func (k *rootPass) rekey(ctx context.Context, next secret) (err error) {
	if k.root, err = k.Pool.ChangeKey(ctx, k.root, next.key); err != nil {
		return err
	}
	if fits, err := k.Pool.KeyFits(ctx, k.root, next.key); !fits {
		return cmp.Or(err, fmt.Errorf("the key in Secret %s does not fit %s, although ZFS has just taken it", next.name, k.root.Name))
	}
	return k.recordSecret(ctx, next)
}

// rekeyStep binds an approval to the Secret's version. A hash of the key, which a status would show, would let it be guessed.
func (k *rootPass) rekeyStep(next secret) base.PlanStep {
	return base.PlanStep{
		Description: fmt.Sprintf("Make the %s in Secret %s the key of %s. The present key, and every copy of it, stops working.",
			next.key.Format(), next.name, k.root.Name),
		Commands:     []string{zfs.ChangeKeyCommand(k.root.Name, next.key)},
		ApprovalKeys: []string{"rekey", k.root.GUID, string(next.object.UID), next.object.ResourceVersion},
		Run: func(ctx context.Context) error {
			err := k.rekey(ctx, next)
			if err == nil {
				k.RecheckIn(afterRekey)
			}
			return err
		},
	}
}
