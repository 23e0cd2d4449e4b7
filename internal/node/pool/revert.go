package pool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// Reversion says what is to take a dataset's place: a clone of one of its snapshots, or what an earlier one has put into the trash.
type Reversion struct {
	Snapshot string `json:"snapshot,omitempty"`
	// Trash is a GUID.
	Trash string    `json:"trash,omitempty"`
	Time  time.Time `json:"time"`
}

// CommitReversions decides on those of these datasets, all or none. Revert then carries out each.
func (p *Pool) CommitReversions(ctx context.Context, byName map[string]Reversion) error {
	marks := map[string]string{}
	for name, r := range byName {
		text, _ := json.Marshal(r) // every field marshals
		marks[name] = string(text)
	}
	defer p.host.DatasetsChanged(p.Name)
	return errors.Join(p.zfs.MarkAtomically(ctx, p.Name, zfs.MarkRevert, marks), p.Resync(context.WithoutCancel(ctx)))
}

// Reverting returns the name of a dataset whose place is being taken, at or above this name, or "". It runs no command.
func (p *Pool) Reverting(ctx context.Context, name string) (string, error) {
	if d, err := p.Marked(ctx, name, zfs.MarkRevert); d != nil || err != nil {
		return cmp.Or(d, &zfs.Dataset{}).Name, err
	}
	if d, err := p.Get(ctx, name); err != nil || (d != nil && d.Local[zfs.MarkTrashedFrom] == "") {
		return "", err
	}
	heirs, err := p.WithMark(ctx, zfs.MarkReverts)
	for _, heir := range heirs {
		if place := heir.Local[zfs.MarkReverts]; mounts.Within(name, place) {
			return place, nil
		}
	}
	return "", err
}

// Revert puts the dataset of a committed Reversion into the trash, with its later snapshots. It returns the name of the one
// that has the earlier snapshots and the children, for Restore. It can be repeated after a crash at any point.
func (p *Pool) Revert(ctx context.Context, name string, retention time.Duration) (string, error) {
	old, err := p.Read(ctx, name)
	if err != nil {
		return "", err
	}
	heirs, err := p.markedAs(ctx, zfs.MarkReverts, name)
	if err != nil || (old == nil && len(heirs) == 0) {
		return "", cmp.Or(err, zfs.ErrChanging)
	} else if old == nil || old.Local[zfs.MarkReverts] != "" {
		return heirs[0].Name, nil
	}
	tree, err := p.ReadTree(ctx, name)
	if err == nil {
		err = p.UnmountTree(ctx, tree)
	}
	if err != nil {
		return "", err
	}
	if len(heirs) == 0 {
		heirs = make([]*zfs.Dataset, 1)
		if heirs[0], err = p.makeHeir(ctx, old); err != nil {
			return "", err
		}
	}
	heir, err := p.takeHistory(ctx, heirs[0], old.Owner())
	if err != nil {
		return "", err
	}
	for _, child := range tree {
		if path.Dir(child.Name) == name {
			if _, err := p.Rename(ctx, child.Name, heir.Name+child.Name[len(name):]); err != nil {
				return "", err
			}
		}
	}
	return heir.Name, p.trashReverted(ctx, old, heir, retention)
}

// makeHeir readies the dataset that takes the old one's place, with the record of what that one is.
func (p *Pool) makeHeir(ctx context.Context, old *zfs.Dataset) (*zfs.Dataset, error) {
	var r Reversion
	if err := json.Unmarshal([]byte(old.Local[zfs.MarkRevert]), &r); err != nil {
		return nil, fmt.Errorf("the property %s of %s is damaged: %w", zfs.MarkRevert, old.Name, err)
	}
	records, err := p.Records(ctx, []*zfs.Dataset{old})
	if err != nil {
		return nil, err
	}
	record := records[old.Name]
	record.Effective, record.Own[zfs.MarkRestored] = nil, r.Time.UTC().Format(time.RFC3339)
	marks := zfs.RecordMarks(record)
	// The Dataset keeps its place in a Replication, and the Secret of its key.
	for _, mark := range []string{zfs.MarkCopyOf, zfs.MarkKeySecret} {
		if old.Local[mark] != "" {
			marks[mark] = old.Local[mark]
		}
	}
	name := path.Join(path.Dir(old.Name), copyPrefix+old.GUID)
	if r.Trash != "" {
		item := p.Find(func(d *zfs.Dataset) bool { return d.GUID == r.Trash && zfs.PoolOf(d.Name) == p.Name })
		if item == nil {
			return nil, fmt.Errorf("what was to come back from the trash is gone: to keep the present data, run zfs inherit %s %s", zfs.MarkRevert, old.Name)
		}
		name, marks[zfs.MarkExpires] = item.Name, trash.Never.Format(time.RFC3339)
		_, err = p.Inherit(ctx, item, zfs.MarkReserved)
	} else if clone, readErr := p.Read(ctx, name); readErr != nil {
		return nil, readErr
	} else if clone == nil {
		err = p.zfs.Clone(ctx, old.Name+"@"+r.Snapshot, name, trash.Hidden(old))
	}
	if err == nil {
		err = p.zfs.Set(ctx, name, marks)
	}
	if err == nil {
		// Last, since one command is not one transaction.
		err = p.zfs.Set(ctx, name, zfs.Properties{zfs.MarkReverts: old.Name})
	}
	if err != nil {
		return nil, err
	}
	return p.ReadExisting(ctx, name)
}

// takeHistory promotes a dataset past those of the same Dataset, whose snapshots up to its origin then are its own.
func (p *Pool) takeHistory(ctx context.Context, heir *zfs.Dataset, owner zfs.Owner) (_ *zfs.Dataset, err error) {
	for {
		if heir, err = p.Reload(ctx, heir); err != nil || heir.Origin == "" {
			break
		}
		if origin, err := p.ReadExisting(ctx, zfs.DatasetOf(heir.Origin)); err != nil {
			return nil, err
		} else if origin.Owner() != owner {
			break
		}
		// The root of a key moves too, for all that share it.
		if err := errors.Join(p.zfs.Promote(ctx, heir.Name), p.Resync(ctx)); err != nil {
			return nil, err
		}
	}
	if err == nil && heir.Local[zfs.MarkKeySecret] != "" {
		// ZFS may still have the key that it had before an earlier restore. If a clone uses the key, it is the right one.
		_ = p.LockAgain(ctx, heir)
	}
	return heir, err
}

func (p *Pool) trashReverted(ctx context.Context, old, heir *zfs.Dataset, retention time.Duration) error {
	record, err := zfs.ParseRecord(heir.Local)
	if err != nil {
		return fmt.Errorf("%s: %w", heir.Name, err)
	}
	if old, err = p.SetProperties(ctx, old, zfs.Properties{zfs.MarkTrashedFrom: old.Path(), zfs.MarkReplaced: record.Own[zfs.MarkRestored]}); err != nil {
		return err
	}
	// Nothing that is made of the trash may pass for the Dataset, or for its claim's volume.
	own := []string{zfs.MarkFSID, zfs.MarkVolume, zfs.MarkCopyOf, zfs.MarkLeftBehind, zfs.MarkKeySecret, zfs.MarkRevert}
	if err := p.dropMarks(ctx, []*zfs.Dataset{old}, slices.Concat(identityMarks, own)...); err != nil {
		return err
	}
	if old, err = p.Reload(ctx, old); err != nil {
		return err
	}
	return p.MoveToTrash(ctx, old, retention, func(context.Context) error { return nil })
}
