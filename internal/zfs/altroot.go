package zfs

import (
	"context"
	"fmt"
	"maps"
	"path"
	"strings"
)

// AltRootError is a mountpoint that a pool's altroot puts out of reach.
type AltRootError struct{ Pool, AltRoot, Mountpoint string }

func (e *AltRootError) Error() string {
	return fmt.Sprintf("pool %s is imported with altroot=%s, so nothing in it can be mounted at %s: choose a mountpoint below %[2]s, or import the pool without -R",
		e.Pool, e.AltRoot, e.Mountpoint)
}

// AltRoot returns the directory that ZFS puts before each of the pool's mountpoints, or "".
func (p *Pool) AltRoot() string { return altRoot(p.Properties["altroot"]) }

// AltRoot reads only that of an imported pool.
func (c *Client) AltRoot(ctx context.Context, pool string) (string, error) {
	value, err := c.poolProperty(ctx, pool, "altroot")
	return altRoot(value), err
}

func altRoot(value string) string {
	if !path.IsAbs(value) {
		return ""
	}
	return strings.TrimSuffix(path.Clean(value), "/")
}

// toStored turns a mountpoint as ZFS prints it, which includes the altroot, into the one that it takes.
func (c *Client) toStored(ctx context.Context, dataset string, properties Properties) (Properties, error) {
	mountpoint := properties["mountpoint"]
	if !path.IsAbs(mountpoint) {
		return properties, nil
	}
	root, err := c.AltRoot(ctx, PoolOf(dataset))
	if err != nil || root == "" {
		return properties, err
	}
	below, ok := strings.CutPrefix(mountpoint+"/", root+"/")
	if !ok {
		return nil, &AltRootError{PoolOf(dataset), root, mountpoint}
	}
	properties = maps.Clone(properties)
	properties["mountpoint"] = path.Join("/", below)
	return properties, nil
}
