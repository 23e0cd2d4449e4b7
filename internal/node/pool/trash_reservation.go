package pool

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/node/trash"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// reservations returns those that a dataset has.
func reservations(d *zfs.Dataset) zfs.Properties {
	own := zfs.Properties{}
	for _, name := range trash.ReservationNames {
		if bytes := d.Local[name]; bytes != "" && bytes != "0" {
			own[name] = bytes
		}
	}
	return own
}

// unreserve frees the space that a dataset only reserves, since nothing writes to trash.
func (p *Pool) unreserve(ctx context.Context, d *zfs.Dataset) error {
	given, none := trash.Reservations(d), zfs.Properties{}
	for name, bytes := range reservations(d) {
		given[name], none[name] = bytes, "none"
	}
	if len(none) == 0 {
		return nil
	}
	// The mark comes first, since one command is not one transaction.
	if err := p.zfs.Set(ctx, d.Name, zfs.Properties{zfs.MarkReserved: strings.Join(given.Pairs(), ",")}); err != nil {
		return err
	}
	return p.zfs.Set(ctx, d.Name, none)
}

// unreserveItem catches up on trash that still has a reservation.
func (p *Pool) unreserveItem(ctx context.Context, item trash.Item) error {
	if len(reservations(item.Dataset)) == 0 {
		return nil
	}
	unlock, err := p.awaitRLock(ctx, item.Name)
	if err != nil {
		return err
	}
	defer unlock()
	d, err := p.Get(ctx, item.Name)
	if d == nil {
		return err
	}
	if err = p.unreserve(ctx, d); err == nil {
		_, err = p.Read(ctx, d.Name)
	}
	return err
}

// ReserveAgain gives a dataset that is back from the trash its reservations, except those that are named.
// It returns the dataset as it then is, with an error too.
func (p *Pool) ReserveAgain(ctx context.Context, d *zfs.Dataset, named zfs.Properties) (*zfs.Dataset, error) {
	if d.Local[zfs.MarkReserved] == "" {
		return d, nil
	}
	due := trash.Reservations(d)
	maps.DeleteFunc(due, func(name, _ string) bool { return named[name] != "" })
	if len(due) > 0 {
		if err := p.zfs.Set(ctx, d.Name, due); err != nil {
			return d, fmt.Errorf("it is back from the trash, without the space that it had reserved: %w", err)
		}
	}
	return p.Inherit(ctx, d, zfs.MarkReserved)
}
