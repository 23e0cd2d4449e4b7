package dataset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/keys"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// ZFS cannot encrypt a dataset that exists. So when a Dataset with encryption comes after its children, the parent that
// was made for them is renamed aside with all of them, and made anew. Each child's own pass then copies its data back.

const (
	asidePrefix = ".clear-"
	// shortCopy is the most data that is copied without approval, while nobody is connected.
	shortCopy = 1 << 30
)

// isPlaceholder reports whether a dataset was made only because a path led through it, and is still nobody's.
func isPlaceholder(d *zfs.Dataset) bool { return d.Local[zfs.MarkParent] != "" && d.Owner() == "" }

// aside is the name under which what was at this Dataset's path waits to be copied.
func (p *pass) aside() string {
	sum := sha256.Sum256([]byte(p.name))
	return fmt.Sprintf("%s/%s%x", path.Dir(p.name), asidePrefix, sum[:8])
}

// replacePlaceholder gives a placeholder the Dataset's key if it is encrypted. Otherwise it moves it aside, and returns nil.
func (p *pass) replacePlaceholder(ctx context.Context, d *zfs.Dataset) (*zfs.Dataset, error) {
	key, err := keys.ForCreate(ctx, p.Agent, p.obj, zfs.Properties{})
	if err != nil {
		return nil, err
	}
	if err := keys.RequireUnlocked(ctx, p.Pass, p.obj, d); err != nil {
		return nil, err
	}
	if d.EncryptionRoot != "" {
		// It takes all that shares its key along to the new one.
		return p.Pool.ChangeKey(ctx, d, *key)
	}
	return nil, p.moveAside(ctx, d)
}

func (p *pass) moveAside(ctx context.Context, d *zfs.Dataset) error {
	unlock, err := p.Pool.Lock(ctx, d.Name)
	if err != nil {
		return err
	}
	defer unlock()
	tree, err := p.Pool.Subtree(ctx, d.Name)
	if err != nil {
		return err
	}
	exports, err := p.checkCanBeCopied(ctx, tree)
	if err != nil {
		return err
	}
	if d.Used > shortCopy {
		copying := base.PlanStep{
			Description:  fmt.Sprintf("Make %s anew with its key, copy the %s of its children there, and destroy their originals. They are not served meanwhile", d.Name, capacity.Format(d.Used)),
			ApprovalKeys: []string{"encrypt", d.GUID},
		}
		if len(p.UpdatePlan(&p.obj.Status.Plan, []base.PlanStep{copying})) == 0 {
			return p.PlanProblem(p.obj.Status.Plan, "dataset")
		}
	}
	return p.Node.RenameTree(ctx, tree, p.aside(), exports)
}

// checkCanBeCopied returns what is served from the tree, if all of it will come back and nobody is using it.
func (p *pass) checkCanBeCopied(ctx context.Context, tree []*zfs.Dataset) (exports node.Exports, _ error) {
	refuse := func(reason v1alpha1.Reason, format string, args ...any) error {
		return outcome.Stall(reason, "its children were made first and must be copied to get its key, but "+fmt.Sprintf(format, args...)).After(base.HostRecheck)
	}
	for _, d := range tree {
		if obstacle, err := p.obstacleToCopy(ctx, d); obstacle != "" || err != nil {
			return exports, cmp.Or(err, refuse(v1alpha1.ReasonCannotEncrypt, "%s %s", d.Name, obstacle))
		}
	}
	if top := tree[0]; top.Available < top.Used {
		return exports, refuse(v1alpha1.ReasonOutOfSpace, "that needs %s more: free space in the pool", capacity.Format(top.Used-top.Available))
	}
	snapshots, err := p.Node.ZFS.Snapshots(ctx, zfs.Names(tree)...)
	if err != nil {
		return exports, err
	}
	for _, s := range snapshots {
		ofParent := slices.ContainsFunc(tree, func(d *zfs.Dataset) bool { return d.Name == s.Dataset() && isPlaceholder(d) })
		if s.Holds > 0 || s.Cloned || (ofParent && !s.Owner().Scheduled()) {
			return exports, refuse(v1alpha1.ReasonCannotEncrypt, "%s has a hold or a clone, or is of a parent that is not copied: delete it, or what needs it", s.Name)
		}
	}
	if exports, err = p.Node.ExportsOf(zfs.Names(tree)...); err != nil {
		return exports, err
	}
	sessions, err := exports.Sessions(ctx)
	if len(sessions) > 0 {
		return exports, refuse(v1alpha1.ReasonBusy, "%s is connected: this goes on once it has left", sessions[0])
	}
	return exports, err
}

func (p *pass) obstacleToCopy(ctx context.Context, d *zfs.Dataset) (string, error) {
	if _, trashed := trash.AsItem(d); trashed {
		return "is in the trash: empty that, or wait until it has expired", nil
	}
	if isPlaceholder(d) {
		return p.filesIn(d)
	}
	name, _ := d.Owner().Dataset()
	obj, err := base.Lookup[v1alpha1.Dataset](ctx, p.Client, name)
	if obj == nil || obj.DeletionTimestamp != nil || v1alpha1.IsPaused(obj) {
		return "has no Dataset, or one that is paused: apply one with spec.adopt, or resume it", err
	}
	if attachments, err := p.LiveAttachments(ctx, name); len(attachments) > 0 || err != nil {
		return "is attached to a node: this goes on once its pods have stopped", err
	}
	return "", nil
}

// filesIn says so if somebody has put files into a placeholder, which is not copied.
func (p *pass) filesIn(d *zfs.Dataset) (string, error) {
	if !d.Mounted {
		return "", nil
	}
	found := errors.New("has files of its own: move them elsewhere")
	err := mounts.Walk(d.Mountpoint, func(_ *os.File, info fs.FileInfo) error {
		if info.IsDir() {
			return nil
		}
		return found
	})
	if errors.Is(err, found) {
		return found.Error(), nil
	}
	return "", err
}

// displaced returns this object's dataset if it waits aside to be copied back.
func (p *pass) displaced(ctx context.Context) (*zfs.Dataset, error) {
	marked, err := p.Pool.OwnedBy(ctx, p.owner)
	for _, d := range marked {
		if p.isOurs(d) && strings.Contains(d.Name, "/"+asidePrefix) {
			return d, nil
		}
	}
	return nil, err
}

// restoreDisplaced returns the dataset to its path: as a copy if it is to be encrypted there, and otherwise as it is.
func (p *pass) restoreDisplaced(ctx context.Context, original *zfs.Dataset, want wanted) (*zfs.Dataset, error) {
	if err := outcome.InOrder(ctx, p.awaitParents, p.awaitParentKey); err != nil {
		return nil, err
	}
	if err := p.makeParents(ctx, want); err != nil {
		return nil, err
	}
	parent, err := p.Pool.ReadExisting(ctx, path.Dir(p.name))
	if err != nil {
		return nil, err
	}
	if original.EncryptionRoot != "" || parent.EncryptionRoot == "" {
		return p.Pool.Rename(ctx, original.Name, p.name)
	}
	exports, err := p.Node.ExportsOf(p.name)
	if err := errors.Join(err, exports.Withdraw(ctx)); err != nil {
		return nil, err
	}
	return p.Pool.CopyTo(ctx, original, p.name)
}

// destroyClearOriginals destroys what was set aside for this Dataset's key, as far as its copies are in place.
func (p *pass) destroyClearOriginals(ctx context.Context) error {
	if p.obj.Spec.Encryption == nil {
		return nil
	}
	tree, err := p.Pool.Subtree(ctx, p.aside())
	for _, d := range slices.Backward(tree) {
		copied := p.Pool.Find(func(c *zfs.Dataset) bool {
			return c.Local[zfs.MarkReplaces] == d.GUID && !pool.IsUnfinishedCopy(c.Name)
		})
		if err != nil || (copied == nil && !isPlaceholder(d)) {
			break
		}
		if copied == nil {
			if obstacle, err := p.filesIn(d); obstacle != "" || err != nil {
				return cmp.Or(err, error(outcome.Stall(v1alpha1.ReasonCannotEncrypt, d.Name+" is left in clear, and "+obstacle)))
			}
		}
		err = p.Pool.DestroyOriginal(ctx, d, copied)
	}
	return err
}
