package trash

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Reservations returns those that a dataset has given up in the trash, and does not have again yet.
func Reservations(d *zfs.Dataset) zfs.Properties {
	given := zfs.Properties{}
	for pair := range strings.SplitSeq(d.Local[zfs.MarkReserved], ",") {
		if name, bytes, ok := strings.Cut(pair, "="); ok && slices.Contains(reservations, name) {
			given[name] = bytes
		}
	}
	return given
}

var reservations = []string{"refreservation", "reservation"}

// unreserve frees the space that a dataset only reserves, since nothing writes to trash. It reports whether there was any.
func (b *Bin) unreserve(ctx context.Context, d *zfs.Dataset) (bool, error) {
	given, none := Reservations(d), zfs.Properties{}
	var pairs []string
	for _, name := range reservations {
		if bytes := d.Local[name]; bytes != "" && bytes != "0" {
			given[name], none[name] = bytes, "none"
		}
		if given[name] != "" {
			pairs = append(pairs, name+"="+given[name])
		}
	}
	if len(none) == 0 {
		return false, nil
	}
	// The mark comes first, since one command is not one transaction.
	if err := b.zfs.Set(ctx, d.Name, zfs.Properties{zfs.MarkReserved: strings.Join(pairs, ",")}); err != nil {
		return true, err
	}
	return true, b.zfs.Set(ctx, d.Name, none)
}

// unreserveItem catches up on trash that still has a reservation.
func (b *Bin) unreserveItem(ctx context.Context, item Item) error {
	defer b.lock(zfs.PoolOf(item.Name))()
	d, err := b.catalog.Get(ctx, item.Name)
	if d == nil {
		return err
	}
	if had, err := b.unreserve(ctx, d); !had || err != nil {
		return err
	}
	_, err = b.catalog.Reread(ctx, d.Name)
	return err
}

// Reserve gives a dataset that is back from the trash its reservations again, except those that are named.
// It returns the dataset as it then is, with an error too.
func (b *Bin) Reserve(ctx context.Context, d *zfs.Dataset, named zfs.Properties) (*zfs.Dataset, error) {
	if d.Local[zfs.MarkReserved] == "" {
		return d, nil
	}
	due := Reservations(d)
	maps.DeleteFunc(due, func(name, _ string) bool { return named[name] != "" })
	if len(due) > 0 {
		if err := b.zfs.Set(ctx, d.Name, due); err != nil {
			return d, fmt.Errorf("it is back from the trash, without the space that it had reserved: %w", err)
		}
	}
	if err := b.zfs.Inherit(ctx, d.Name, zfs.MarkReserved); err != nil {
		return d, err
	}
	return b.catalog.Again(ctx, d)
}
