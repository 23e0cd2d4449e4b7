package zfs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Zvol is what makes a new dataset a zvol.
type Zvol struct {
	Size   int64
	Sparse bool
}

// Create makes a zvol, or with nil a filesystem, which ZFS also mounts. It gets a key of its own unless that is nil. The parent must exist.
func (c *Client) Create(ctx context.Context, name string, zvol *Zvol, properties Properties, key *Key) error {
	properties, err := c.toStored(ctx, name, properties)
	if err != nil {
		return err
	}
	cmd := change("zfs", slices.Concat([]string{"create"}, createArgs(zvol, properties), []string{name})...)
	if key != nil {
		cmd = key.encrypt(cmd, "-o")
	}
	return c.do(ctx, PoolOf(name), cmd)
}

func createArgs(zvol *Zvol, properties Properties) []string {
	if zvol != nil && properties["refreservation"] == "auto" {
		// zfs create takes auto for the largest size and finds no space. A zvol that is not sparse gets what it means.
		zvol, properties = &Zvol{Size: zvol.Size}, maps.Clone(properties)
		delete(properties, "refreservation")
	}
	args := properties.options("-o")
	if zvol != nil {
		args = append(args, "-V", strconv.FormatInt(zvol.Size, 10))
		if zvol.Sparse {
			args = append(args, "-s")
		}
	}
	return args
}

// FullReservation returns the refreservation that ZFS would give a zvol at another size. It changes nothing.
func (c *Client) FullReservation(ctx context.Context, d *Dataset, size int64) (int64, error) {
	args := createArgs(&Zvol{Size: size}, Properties{"volblocksize": strconv.FormatInt(d.BlockSize, 10)})
	out, err := c.onPool(ctx, PoolOf(d.Name), read("zfs", slices.Concat([]string{"create", "-nP"}, args, []string{d.Name})...))
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(out) {
		if value, ok := strings.CutPrefix(line, "property\trefreservation\t"); ok {
			return strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		}
	}
	return 0, fmt.Errorf("zfs create -nP: no refreservation in %.120q", out)
}

// Set sets properties, with one command. ZFS checks their form before it sets any, but may then refuse only some.
func (c *Client) Set(ctx context.Context, name string, properties Properties) error {
	properties, err := c.toStored(ctx, name, properties)
	if err != nil {
		return err
	}
	return c.changeDataset(ctx, name, "set", properties.Pairs()...)
}

// Inherit drops a local property.
func (c *Client) Inherit(ctx context.Context, name, property string) error {
	return c.changeDataset(ctx, name, "inherit", property)
}

// Mount mounts a filesystem over whatever its mountpoint holds.
func (c *Client) Mount(ctx context.Context, name string) error {
	return c.changeDataset(ctx, name, "mount")
}

// Unmount unmounts a filesystem, unless it is busy.
func (c *Client) Unmount(ctx context.Context, name string) error {
	return c.changeDataset(ctx, name, "unmount")
}

// Rename gives a dataset and all below it another name.
func (c *Client) Rename(ctx context.Context, from, to string) error {
	return c.changeDataset(ctx, to, "rename", from)
}

// Destroy destroys one dataset, which must have no children and no snapshots.
func (c *Client) Destroy(ctx context.Context, name string) error {
	return c.changeDataset(ctx, name, "destroy")
}

func (c *Client) changeDataset(ctx context.Context, name, verb string, args ...string) error {
	return c.do(ctx, PoolOf(name), change("zfs", slices.Concat([]string{verb}, args, []string{name})...))
}

// Dependents lists a dataset's children and snapshots.
func (c *Client) Dependents(ctx context.Context, name string) (children, snapshots []string, err error) {
	out, err := c.onPool(ctx, PoolOf(name), read("zfs", "list", "-H", "-d", "1", "-t", "filesystem,volume,snapshot", "-o", "name", name))
	for line := range strings.Lines(out) {
		line = strings.TrimSuffix(line, "\n")
		if strings.HasPrefix(line, name+"@") {
			snapshots = append(snapshots, line)
		} else if line != name {
			children = append(children, line)
		}
	}
	return children, snapshots, err
}
