package fakenode

import (
	"context"
	"reflect"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// Mirror is the vdev of zpool create for two disks.
func Mirror(a, b string) string { return "mirror " + diskPath(a) + " " + diskPath(b) }

func diskPath(serial string) string { return "/dev/disk/by-id/fake-" + serial }

// Plug attaches a disk. It is blank unless a pool was made on it.
func (h *Host) Plug(serial string) {
	defer h.lock()()
	h.disks = append(h.disks, disks.Disk{
		Device: disks.Device{KernelName: "sd" + serial, ID: "fake-" + serial, Path: diskPath(serial), Name: serial, Size: 4 << 30, State: disks.Blank},
		Serial: serial, Model: "FAKE", LogicalSectorSize: 512, PhysicalSectorSize: 4096,
	})
}

// Pull detaches disks.
func (h *Host) Pull(serials ...string) {
	defer h.lock()()
	h.disks = slices.DeleteFunc(h.disks, func(d disks.Disk) bool { return slices.Contains(serials, d.Serial) })
}

func (h *Host) plugged(path string) bool {
	return slices.ContainsFunc(h.disks, func(d disks.Disk) bool { return d.Path == path })
}

func (h *Host) hasLabel(path string) bool {
	return slices.ContainsFunc(h.pools, func(p *pool) bool { return slices.Contains(p.paths, path) })
}

type scanner struct{ *Host }

func (s scanner) Scan(context.Context) (inv disks.Inventory, err error) {
	err = s.call("disks scan", false, func() error {
		inv = slices.Clone(s.disks)
		for i := range inv {
			if d := &inv[i].Device; s.hasLabel(d.Path) {
				d.State, d.Reason = disks.InUse, "has a ZFS label"
				// Only a real scan can set this, and only such disks are searched for pools.
				*(*bool)(reflect.ValueOf(d).Elem().FieldByName("mayHaveLabel").Addr().UnsafePointer()) = true
			}
		}
		return nil
	})
	return inv, err
}

func (s scanner) Invalidate() { _ = s.call("disks invalidate", false, nil) }

func (scanner) Watch(ctx context.Context, _ func()) error {
	<-ctx.Done()
	return nil
}

func (s scanner) Claim(_ context.Context, _ []disks.Device, use func() error) error {
	if err := s.call("disks claim", false, nil); err != nil {
		return err
	}
	return use()
}

func (scanner) BetweenClaims(_ context.Context, read func() error) error { return read() }

func (scanner) Resume(context.Context, disks.Inventory, []string) error { return nil }
