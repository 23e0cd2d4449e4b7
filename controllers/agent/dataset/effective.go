package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// unshared adds what keeps a filesystem from being shared by ZFS itself, whatever is set above it.
func unshared(properties zfs.Properties) zfs.Properties {
	properties["sharenfs"], properties["sharesmb"] = "off", "off"
	return properties
}

// overrideInherited gives the dataset values of its own where the effective ones would open it to somebody else, lose
// acknowledged writes, or make a claim useless. It runs no command while they are right.
func (p *pass) overrideInherited(ctx context.Context, d *zfs.Dataset, want wanted) (*zfs.Dataset, error) {
	set := zfs.Properties{}
	// Only a filesystem that we have made or shared has an fsid. One that was adopted keeps the share that it came with.
	if d.Local[zfs.MarkFSID] != "" {
		set = inheritedShares(d)
	}
	claim := p.obj.Spec.Claim != nil
	if _, chosen := want.properties.Values["sync"]; !chosen && d.Setting("sync").Value == "disabled" && (claim || p.hasClients()) {
		set["sync"] = "standard"
	}
	if s := d.Setting("readonly"); claim && s.Inherited() && s.Value == "on" {
		set["readonly"] = "off"
	}
	if claim && d.Hidden && d.Setting("volmode").Inherited() {
		set["volmode"] = "dev"
	}
	err := p.unshareParents(ctx)
	d, setErr := p.Pool.SetProperties(ctx, d, set)
	return d, errors.Join(setErr, err)
}

// inheritedShares returns what turns off the shares that a filesystem has only because of a dataset above it.
func inheritedShares(d *zfs.Dataset) zfs.Properties {
	off := unshared(zfs.Properties{})
	maps.DeleteFunc(off, func(name, value string) bool { return !d.Setting(name).Inherited() || d.Setting(name).Value == value })
	return off
}

// unshareParents does the same for the parents that were made for a path, which have no pass of their own.
func (p *pass) unshareParents(ctx context.Context) error {
	for _, name := range zfs.Ancestors(p.name)[1:] {
		parent, err := p.Pool.Get(ctx, name)
		if err == nil && parent != nil && parent.Local[zfs.MarkParent] != "" {
			_, err = p.Pool.SetProperties(ctx, parent, inheritedShares(parent))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hasClients reports whether the dataset is shared, or attached to a node.
func (p *pass) hasClients() bool {
	return p.obj.Spec.NFS != nil || p.obj.Spec.SMB != nil || len(p.attachments) > 0
}

// checkWritable names the readonly property if it refuses writes that the object allows.
func (p *pass) checkWritable(d *zfs.Dataset, want wanted) error {
	readOnly := d.Setting("readonly")
	if readOnly.Value != "on" || want.properties.Values["readonly"] == "on" || !p.allowsWrites() {
		return nil
	}
	return outcome.Stall(v1alpha1.ReasonInvalidProperty, fmt.Sprintf(
		"nobody can write to %s, which has %s: change that, or name readonly in spec.properties", d.Name, readOnly))
}

func (p *pass) allowsWrites() bool {
	spec := p.obj.Spec
	return (spec.NFS != nil && slices.ContainsFunc(spec.NFS.Clients, func(c v1alpha1.NFSClient) bool { return !c.ReadOnly })) ||
		(spec.SMB != nil && !spec.SMB.ReadOnly && (len(spec.SMB.Users) == 0 || slices.ContainsFunc(spec.SMB.Users, func(u v1alpha1.SMBUser) bool { return !u.ReadOnly }))) ||
		slices.ContainsFunc(p.attachments, func(t base.Attachment) bool { return !t.ReadOnly })
}

// allowOverflow lets a claim or clone keep data beyond its refquota. ZFS lets a filesystem run over that by a
// transaction, and then refuses the same refquota for its clone. The limit comes down once the data fits.
func (p *pass) allowOverflow(properties zfs.Properties, referenced, current int64) {
	limit, err := strconv.ParseInt(properties["refquota"], 10, 64)
	if err != nil || limit >= referenced || (p.obj.Spec.Claim == nil && p.obj.Spec.Source == nil) {
		return
	}
	// One that is in force never rises, or each overflow would make room for the next.
	properties["refquota"] = strconv.FormatInt(max(limit, cmp.Or(current, referenced)), 10)
}
