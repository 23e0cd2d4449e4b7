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
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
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

func (p *pass) tree(ctx context.Context, top string) ([]*zfs.Dataset, error) {
	return p.Node.Catalog.Select(ctx, zfs.PoolOf(top), func(d *zfs.Dataset) bool { return d.Name == top || mounts.Inside(d.Name, top) })
}

// makeWayForKey lets the next pass give this Dataset its key. It always returns an error.
func (p *pass) makeWayForKey(ctx context.Context, d *zfs.Dataset) error {
	key, err := keys.ForNew(ctx, p.Agent, p.obj, zfs.Properties{})
	if err != nil {
		return err
	}
	if err := keys.Await(ctx, p.Pass, p.obj, d); err != nil {
		return err
	}
	if d.EncryptionRoot != "" {
		// It is encrypted already, and takes all that shares its key along to the new one.
		err := p.Node.ZFS.ChangeKey(ctx, d.Name, *key)
		return cmp.Or(err, p.Node.RereadPool(ctx, zfs.PoolOf(d.Name)), zfs.ErrChanging)
	}
	end, err := p.parents.family.begin(step{name: p.name, leaving: true})
	if err != nil {
		return err
	}
	defer end()
	tree, err := p.tree(ctx, d.Name)
	if err != nil {
		return err
	}
	offers, err := p.checkCanBeCopied(ctx, tree)
	if err != nil {
		return err
	}
	if d.Used > shortCopy {
		copying := base.Step{
			Description: fmt.Sprintf("Make %s anew with its key, copy the %s of its children there, and destroy their originals. They are not served meanwhile", d.Name, capacity.Format(d.Used)),
			Binds:       []string{"encrypt", d.GUID},
		}
		if len(p.Review(&p.obj.Status.Plan, []base.Step{copying})) == 0 {
			return p.PlanProblem(p.obj.Status.Plan, "dataset")
		}
	}
	if err := p.Node.Withdraw(ctx, offers); err != nil {
		return err
	}
	err = p.Node.Unmounting(ctx, func() error {
		_, err := p.Node.Catalog.Rename(ctx, d.Name, p.aside())
		return err
	}, tree...)
	return cmp.Or(err, p.Node.RereadPool(ctx, zfs.PoolOf(d.Name)), zfs.ErrChanging)
}

// checkCanBeCopied returns what is served from the tree, if all of it will come back and nobody is using it.
func (p *pass) checkCanBeCopied(ctx context.Context, tree []*zfs.Dataset) (offers node.Offers, _ error) {
	refuse := func(reason v1alpha1.Reason, format string, args ...any) error {
		return outcome.Stall(reason, "its children were made first and must be copied to get its key, but "+fmt.Sprintf(format, args...)).After(base.HostRecheck)
	}
	var names []string
	for _, d := range tree {
		names = append(names, d.Name)
		if obstacle, err := p.obstacleToCopy(ctx, d); obstacle != "" || err != nil {
			return offers, cmp.Or(err, refuse(v1alpha1.ReasonCannotEncrypt, "%s %s", d.Name, obstacle))
		}
	}
	if top := tree[0]; top.Available < top.Used {
		return offers, refuse(v1alpha1.ReasonOutOfSpace, "that needs %s more: free space in the pool", capacity.Format(top.Used-top.Available))
	}
	snapshots, err := p.Node.ZFS.Snapshots(ctx, names...)
	if err != nil {
		return offers, err
	}
	for _, s := range snapshots {
		if s.Holds > 0 || s.Cloned || slices.ContainsFunc(tree, func(d *zfs.Dataset) bool { return d.Name == s.Dataset() && isPlaceholder(d) }) {
			return offers, refuse(v1alpha1.ReasonCannotEncrypt, "%s has a hold or a clone, or is of a parent that is not copied: delete it, or what needs it", s.Name)
		}
	}
	if offers, err = p.Node.OffersOf(zfs.PoolOf(p.name)); err != nil {
		return offers, err
	}
	offers = offers.Of(names...)
	clients, err := p.Node.ShareClients(ctx, offers)
	sessions, sessionErr := p.Node.Sessions(offers)
	for _, s := range sessions {
		clients = append(clients, s.Initiator)
	}
	if len(clients) > 0 {
		return offers, refuse(v1alpha1.ReasonBusy, "%s is connected: this goes on once it has left", clients[0])
	}
	return offers, errors.Join(err, sessionErr)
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
func (p *pass) displaced() *zfs.Dataset {
	return p.Node.Catalog.Find(func(d *zfs.Dataset) bool {
		return zfs.PoolOf(d.Name) == zfs.PoolOf(p.name) && strings.Contains(d.Name, "/"+asidePrefix) && p.isOurs(d)
	})
}

// bringBack returns the dataset to its path: as a copy if it is to be encrypted there, and otherwise as it is.
func (p *pass) bringBack(ctx context.Context, original *zfs.Dataset, want wanted) (*zfs.Dataset, error) {
	for _, step := range []func(context.Context) error{p.awaitParents, p.awaitParentKey, func(ctx context.Context) error { return p.makeParents(ctx, want) }} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	parent, err := p.Node.Catalog.Made(ctx, path.Dir(p.name))
	if err != nil {
		return nil, err
	}
	if original.EncryptionRoot != "" || parent.EncryptionRoot == "" {
		return p.Node.Catalog.Rename(ctx, original.Name, p.name)
	}
	return p.Node.CopyTo(ctx, original, p.name)
}

// dropClearOriginals destroys what was set aside for this Dataset's key, as far as its copies are in place.
func (p *pass) dropClearOriginals(ctx context.Context) error {
	if p.obj.Spec.Encryption == nil {
		return nil
	}
	tree, err := p.tree(ctx, p.aside())
	for _, d := range slices.Backward(tree) {
		copied := p.Node.Catalog.Find(func(c *zfs.Dataset) bool {
			return c.Local[zfs.MarkReplaces] == d.GUID && !node.IsUnfinishedCopy(c.Name)
		})
		if err != nil || (copied == nil && !isPlaceholder(d)) {
			break
		}
		if copied == nil {
			if obstacle, err := p.filesIn(d); obstacle != "" || err != nil {
				return cmp.Or(err, error(outcome.Stall(v1alpha1.ReasonCannotEncrypt, d.Name+" is left in clear, and "+obstacle)))
			}
		}
		err = p.Node.DropOriginal(ctx, d, copied)
	}
	return err
}
