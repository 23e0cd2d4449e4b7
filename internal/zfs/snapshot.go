package zfs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// holdTag names our hold on a snapshot.
const holdTag = "zfs-operator.io"

// Snapshot is a snapshot as it was read.
type Snapshot struct {
	Name, GUID string
	Created    time.Time
	// Referenced is the data in it, and VolSize the size that its zvol had.
	Referenced, VolSize int64
	// Holds counts ours and everybody else's.
	Holds int64
	// Doomed means that ZFS destroys it with its last clone or hold.
	Doomed bool
	Local  Properties
}

// Owner returns the object that the snapshot is marked for, or "".
func (s *Snapshot) Owner() Owner { return Owner(s.Local[MarkObject]) }

// GetSnapshot reads one snapshot. It returns nil only if ZFS says that it does not exist in a working pool.
func (c *Client) GetSnapshot(ctx context.Context, name string) (*Snapshot, error) {
	properties := "guid,creation,referenced,volsize,userrefs,defer_destroy," + MarkObject + "," + MarkRestoreBytes
	out, err := c.onPool(ctx, PoolOf(name), read("zfs", "get", "-Hp", "-o", "property,source,value", properties, name))
	if errors.Is(err, errNoDataset) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return parseSnapshot(name, out)
}

func parseSnapshot(name, out string) (*Snapshot, error) {
	values, local := Properties{}, Properties{}
	for line := range strings.Lines(out) {
		if f := strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", 3); len(f) == 3 {
			if values[f[0]] = f[2]; f[1] == "local" {
				local[f[0]] = f[2]
			}
		}
	}
	created, err1 := strconv.ParseInt(values["creation"], 10, 64)
	referenced, err2 := strconv.ParseInt(values["referenced"], 10, 64)
	holds, err3 := strconv.ParseInt(values["userrefs"], 10, 64)
	if errors.Join(err1, err2, err3) != nil || values["guid"] == "" {
		return nil, fmt.Errorf("zfs get: unexpected output for %s: %.120q", name, out)
	}
	size, _ := strconv.ParseInt(values["volsize"], 10, 64) // a dash for a filesystem
	return &Snapshot{
		Name: name, GUID: values["guid"], Created: time.Unix(created, 0), Referenced: referenced, VolSize: size,
		Holds: holds, Doomed: values["defer_destroy"] == "on", Local: local,
	}, nil
}

// TakeSnapshot takes a snapshot with these marks.
func (c *Client) TakeSnapshot(ctx context.Context, name string, marks Properties) error {
	return c.changeDataset(ctx, name, "snapshot", marks.options("-o")...)
}

// Hold places our hold, unless it is there.
func (c *Client) Hold(ctx context.Context, snapshot string) error {
	return unless(errHoldAsWanted, c.changeDataset(ctx, snapshot, "hold", holdTag))
}

// Release releases our hold, if it is there.
func (c *Client) Release(ctx context.Context, snapshot string) error {
	return unless(errHoldAsWanted, c.changeDataset(ctx, snapshot, "release", holdTag))
}

func unless(harmless, err error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// Doom has ZFS destroy a snapshot as soon as it has no clone and no hold.
func (c *Client) Doom(ctx context.Context, snapshot string) error {
	if !strings.Contains(snapshot, "@") {
		return fmt.Errorf("%s is not a snapshot", snapshot)
	}
	return c.changeDataset(ctx, snapshot, "destroy", "-d")
}

// Clone makes a dataset from a snapshot of the same pool. ZFS also mounts a filesystem.
func (c *Client) Clone(ctx context.Context, snapshot, name string, properties Properties) error {
	return c.changeDataset(ctx, name, "clone", slices.Concat(properties.options("-o"), []string{snapshot})...)
}
