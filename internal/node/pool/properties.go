package node

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

const mountpointProperty = "mountpoint"

// Apply brings a dataset's properties in line, and returns the dataset as it then is, with an error too.
func (n *Node) Apply(ctx context.Context, d *zfs.Dataset, want props.Wanted) (*zfs.Dataset, error) {
	change, err := n.diff(ctx, d, want)
	if err != nil || change.Empty() {
		return d, err
	}
	if d, err = n.Catalog.Again(ctx, d); err != nil {
		return d, err
	}
	if change, err = n.diff(ctx, d, want); err != nil || change.Empty() {
		return d, err
	}
	var unmounted []*zfs.Dataset
	if _, set := change.Set[mountpointProperty]; set || slices.Contains(change.Inherit, mountpointProperty) {
		moving, release, err := n.prepareMove(ctx, d, want.Values)
		if err != nil {
			return d, err
		}
		defer release()
		unmounted = moving
	} else if change.Set["canmount"] == "off" {
		unmounted = []*zfs.Dataset{d}
	}
	err = n.Unmounting(ctx, func() error { return n.write(ctx, d.Name, change) }, unmounted...)
	now, readErr := n.Catalog.Again(ctx, d)
	if errors.Is(err, zfs.ErrNoSpace) && readErr == nil {
		now, readErr = n.takeBackLimits(ctx, d, now)
	}
	return now, errors.Join(err, readErr)
}

// diff leaves alone what has the right value from another source, if setting it would remount the dataset or remake its device.
func (n *Node) diff(ctx context.Context, d *zfs.Dataset, want props.Wanted) (props.Change, error) {
	change, err := want.Diff(d.Local, d.Local)
	if err != nil {
		return change, err
	}
	for _, name := range []string{mountpointProperty, "volmode"} {
		if change.Set[name] == d.Setting(name).Value {
			delete(change.Set, name)
		}
	}
	if at := slices.Index(change.Inherit, mountpointProperty); at >= 0 {
		inherited, err := n.Mountpoint(ctx, d.Name, nil)
		if inherited == d.Mountpoint {
			change.Inherit = slices.Delete(change.Inherit, at, at+1)
		}
		return change, err
	}
	return change, nil
}

// takeBackLimits undoes the half of a growth that ZFS has taken, when it has refused the other for lack of space.
func (n *Node) takeBackLimits(ctx context.Context, was, now *zfs.Dataset) (*zfs.Dataset, error) {
	former := zfs.Properties{}
	for _, name := range []string{"quota", "refquota", "reservation", "refreservation"} {
		if value := was.Local[name]; value != now.Local[name] {
			if former[name] = value; value == "" || value == "0" {
				former[name] = "none"
			}
		}
	}
	if len(former) == 0 {
		return now, nil
	}
	return n.Mark(ctx, now, former)
}

func (n *Node) write(ctx context.Context, name string, change props.Change) error {
	for _, property := range change.Inherit {
		if err := n.ZFS.Inherit(ctx, name, property); err != nil {
			return err
		}
	}
	maps.Copy(change.Set, change.Record)
	if len(change.Set) == 0 {
		return nil
	}
	return n.ZFS.Set(ctx, name, change.Set)
}

// Mountpoint returns where a filesystem with these properties of its own would be mounted.
func (n *Node) Mountpoint(ctx context.Context, name string, own zfs.Properties) (string, error) {
	if mountpoint, ok := own[mountpointProperty]; ok {
		return mountpoint, nil
	}
	for _, ancestor := range slices.Backward(zfs.Ancestors(name)) {
		d, err := n.Catalog.Get(ctx, ancestor)
		if err != nil {
			return "", err
		}
		if d != nil {
			return mounts.Inherited(d.Mountpoint, name[len(ancestor):]), nil
		}
	}
	altRoot, err := n.ZFS.AltRoot(ctx, name)
	if errors.Is(err, zfs.ErrNotImported) {
		// It is the root of a pool that is about to be made.
		err = nil
	}
	return path.Join("/", altRoot, name), err
}

// ReserveMountpoint checks the mountpoint of a filesystem that is about to be made with these properties.
func (n *Node) ReserveMountpoint(ctx context.Context, name string, own zfs.Properties) (release func(), err error) {
	mountpoint, err := n.Mountpoint(ctx, name, own)
	if err != nil {
		return nil, err
	}
	if own["canmount"] == "off" {
		return func() {}, nil
	}
	return n.Mounts.Reserve(name, mountpoint)
}

// prepareMove returns a filesystem and those that inherit its mountpoint, which ZFS remounts at once, and checks where they go.
func (n *Node) prepareMove(ctx context.Context, top *zfs.Dataset, own zfs.Properties) (moving []*zfs.Dataset, release func(), err error) {
	to, err := n.Mountpoint(ctx, top.Name, own)
	if err != nil {
		return nil, nil, err
	}
	datasets, err := n.Catalog.List(ctx, zfs.PoolOf(top.Name))
	if err != nil {
		return nil, nil, err
	}
	var releases []func()
	release = func() {
		for _, r := range releases {
			r()
		}
	}
	for _, d := range datasets {
		below, ok := follows(d, top)
		if !ok || d.CanMount == "off" {
			continue
		}
		moving = append(moving, d)
		if to == top.Mountpoint {
			continue
		}
		r, err := n.Mounts.Reserve(d.Name, mounts.Inherited(to, below))
		if err != nil {
			release()
			return nil, nil, err
		}
		releases = append(releases, r)
	}
	return moving, release, nil
}

// follows reports whether d is top or inherits its mountpoint from it, and the path between them.
func follows(d, top *zfs.Dataset) (below string, ok bool) {
	if d.Name == top.Name {
		return "", true
	}
	below, ok = strings.CutPrefix(d.Name, top.Name+"/")
	_, own := d.Local[mountpointProperty]
	return below, ok && !own && d.Mountpoint == mounts.Inherited(top.Mountpoint, below)
}

// Mark sets properties of a dataset, and returns it as it then is, with an error too.
func (n *Node) Mark(ctx context.Context, d *zfs.Dataset, marks zfs.Properties) (*zfs.Dataset, error) {
	if err := n.ZFS.Set(ctx, d.Name, marks); err != nil {
		return d, err
	}
	marked, err := n.Catalog.Made(ctx, d.Name)
	if err != nil {
		return d, err
	}
	return marked, nil
}
