package zfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Dataset is the part of the snapshot's name before the @.
func (s *Snapshot) Dataset() string {
	dataset, _, _ := strings.Cut(s.Name, "@")
	return dataset
}

// Short is the part of the snapshot's name after the @.
func (s *Snapshot) Short() string {
	_, short, _ := strings.Cut(s.Name, "@")
	return short
}

// Order is text that sorts a dataset's snapshots from the oldest to the newest.
func (s *Snapshot) Order() string { return fmt.Sprintf("%020d", s.TXG) }

const snapshotProperties = "guid,createtxg,creation,used,referenced,volsize,userrefs,defer_destroy,clones," + MarkObject + "," + MarkRestoreBytes

// GetSnapshot reads one snapshot. It returns nil only if ZFS says that it does not exist in a working pool.
func (c *Client) GetSnapshot(ctx context.Context, name string) (*Snapshot, error) {
	out, err := c.onPool(ctx, PoolOf(name), read("zfs", "get", "-Hp", "-o", getColumns, snapshotProperties, name))
	if errors.Is(err, errNoDataset) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	snapshots, err := parseSnapshots(out)
	if err != nil || len(snapshots) != 1 {
		return nil, cmp.Or(err, fmt.Errorf("zfs get: unexpected output for %s: %.120q", name, out))
	}
	return snapshots[0], nil
}

// Snapshots reads the snapshots of some datasets of one pool, oldest first, with one command.
func (c *Client) Snapshots(ctx context.Context, datasets ...string) ([]*Snapshot, error) {
	args := append([]string{"get", "-Hp", "-d", "1", "-t", "snapshot", "-o", getColumns, snapshotProperties}, datasets...)
	out, err := c.onPool(ctx, PoolOf(datasets[0]), slow(read("zfs", args...)))
	if err != nil {
		return nil, err
	}
	return parseSnapshots(out)
}

func parseSnapshots(out string) ([]*Snapshot, error) {
	var snapshots []*Snapshot
	for line := range strings.Lines(out) {
		f := strings.SplitN(strings.TrimSuffix(line, "\n"), "\t", 4)
		if len(f) < 4 {
			return nil, fmt.Errorf("zfs get: unexpected line %.80q", line)
		}
		if len(snapshots) == 0 || snapshots[len(snapshots)-1].Name != f[0] {
			snapshots = append(snapshots, &Snapshot{Name: f[0], Local: Properties{}})
		}
		if err := snapshots[len(snapshots)-1].take(f[1], f[2], f[3]); err != nil {
			return nil, fmt.Errorf("zfs get: %s of %s: %w", f[1], f[0], err)
		}
	}
	if slices.ContainsFunc(snapshots, func(s *Snapshot) bool { return s.GUID == "" }) {
		return nil, fmt.Errorf("zfs get: a snapshot has no guid in %.120q", out)
	}
	slices.SortStableFunc(snapshots, func(a, b *Snapshot) int { return cmp.Compare(a.TXG, b.TXG) })
	return snapshots, nil
}

func (s *Snapshot) take(property, source, value string) (err error) {
	if source == "local" {
		s.Local[property] = value
	}
	switch property {
	case "guid":
		s.GUID = value
	case "createtxg":
		s.TXG, err = strconv.ParseInt(value, 10, 64)
	case "creation":
		var seconds int64
		seconds, err = strconv.ParseInt(value, 10, 64)
		s.Created = time.Unix(seconds, 0)
	case "used":
		s.Used, err = strconv.ParseInt(value, 10, 64)
	case "referenced":
		s.Referenced, err = strconv.ParseInt(value, 10, 64)
	case "userrefs":
		s.Holds, err = strconv.ParseInt(value, 10, 64)
	case "volsize":
		s.VolSize, _ = strconv.ParseInt(value, 10, 64) // a dash for a filesystem
	case "defer_destroy":
		s.DeferDestroy = value == "on"
	case "clones":
		s.Cloned = value != "" && value != "-"
	}
	return err
}
