package zfs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// HoldTag names our hold on a snapshot of our own, and starts the name of one on another's.
const HoldTag = "zfs-operator.io"

// Snapshot is a snapshot as it was read.
type Snapshot struct {
	Name, GUID string
	Created    time.Time
	// TXG orders a dataset's snapshots whatever the clock said.
	TXG int64
	// Used is the space that only it holds, Referenced the data in it, and VolSize the size that its zvol had.
	Used, Referenced, VolSize int64
	// Holds counts ours and everybody else's.
	Holds  int64
	Cloned bool
	// DeferDestroy means that ZFS destroys it with its last clone or hold.
	DeferDestroy bool
	Local        Properties
}

// Owner returns the object that the snapshot is marked for, or "".
func (s *Snapshot) Owner() Owner { return Owner(s.Local[MarkObject]) }

// TakeSnapshot takes a snapshot with these marks.
func (c *Client) TakeSnapshot(ctx context.Context, name string, marks Properties) error {
	return c.changeDataset(ctx, name, "snapshot", marks.options("-o")...)
}

// Hold places a hold, unless it is there.
func (c *Client) Hold(ctx context.Context, snapshot, tag string) error {
	return unless(errHoldAsWanted, c.changeDataset(ctx, snapshot, "hold", tag))
}

// Release releases a hold, if it is there.
func (c *Client) Release(ctx context.Context, snapshot, tag string) error {
	return unless(errHoldAsWanted, c.changeDataset(ctx, snapshot, "release", tag))
}

func unless(harmless, err error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// DestroyDeferred has ZFS destroy a snapshot as soon as it has no clone and no hold.
func (c *Client) DestroyDeferred(ctx context.Context, snapshot string) error {
	if !strings.Contains(snapshot, "@") {
		return fmt.Errorf("%s is not a snapshot", snapshot)
	}
	return c.changeDataset(ctx, snapshot, "destroy", "-d")
}

// Clone makes a dataset from a snapshot of the same pool. ZFS also mounts a filesystem.
func (c *Client) Clone(ctx context.Context, snapshot, name string, properties Properties) error {
	properties, err := c.toStored(ctx, name, properties)
	if err != nil {
		return err
	}
	return c.changeDataset(ctx, name, "clone", slices.Concat(properties.options("-o"), []string{snapshot})...)
}
