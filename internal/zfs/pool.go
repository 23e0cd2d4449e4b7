package zfs

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Pool is an imported pool as it was read.
type Pool struct {
	Status
	GUID string
	// Size is raw: it counts parity.
	Size       int64
	Properties Properties
}

// ReadPool reads a pool's properties and vdev tree, with four commands.
func (c *Client) ReadPool(ctx context.Context, name string) (*Pool, error) {
	var outputs [4]string
	for i, args := range [][]string{
		{"get", "-Hp", "-o", "property,value", "all", name},
		// Before 2.4, the rows of vdevs have these columns whichever are asked for.
		{"list", "-Hpgv", "-o", "name,size,allocated,free,checkpoint,expandsize", name},
		// Only JSON output, which is new in 2.3, gives a vdev's path and GUID together.
		{"status", "-pg", name},
		{"status", "-pP", name},
	} {
		out, err := c.onPool(ctx, name, read("zpool", args...))
		if err != nil {
			return nil, err
		}
		outputs[i] = out
	}
	return parsePool(outputs[0], outputs[1], outputs[2], outputs[3])
}

// PoolGUID reads only the GUID of an imported pool, with one command.
func (c *Client) PoolGUID(ctx context.Context, name string) (string, error) {
	return c.poolProperty(ctx, name, "guid")
}

func (c *Client) poolProperty(ctx context.Context, name, property string) (string, error) {
	out, err := c.onPool(ctx, name, read("zpool", "get", "-Hp", "-o", "value", property, name))
	return strings.TrimSuffix(out, "\n"), err
}

// Members lists the device paths of a pool, with one command.
func (c *Client) Members(ctx context.Context, name string) ([]string, error) {
	out, err := c.onPool(ctx, name, read("zpool", "status", "-pP", name))
	if err != nil {
		return nil, err
	}
	status, err := parseStatus(out)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, top := range status.Vdevs {
		for _, leaf := range top.Leaves() {
			if leaf.Present() {
				paths = append(paths, leaf.Name)
			}
		}
	}
	return paths, nil
}

func parsePool(get, list, byGUID, byPath string) (*Pool, error) {
	pool := &Pool{Properties: Properties{}}
	for line := range strings.Lines(get) {
		if name, value, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "\t"); ok {
			pool.Properties[name] = value
		}
	}
	pool.GUID = pool.Properties["guid"]
	var err error
	if pool.Size, err = strconv.ParseInt(pool.Properties["size"], 10, 64); err != nil || pool.GUID == "" {
		return nil, fmt.Errorf("zpool get: no size or guid in %.80q", get)
	}
	if pool.Status, err = parseStatus(byPath); err != nil {
		return nil, err
	}
	// Without the old paths of missing devices, which would take the place of their GUIDs.
	guids, err := parseStatus(strings.ReplaceAll(byGUID, " was /", " /"))
	if err != nil {
		return nil, err
	}
	if !copyGUIDs(pool.Vdevs, guids.Vdevs) {
		return nil, ErrChanging
	}
	addSizes(pool.Vdevs, list)
	return pool, nil
}

func copyGUIDs(to, from []*Vdev) bool {
	if len(to) != len(from) {
		return false
	}
	for i, v := range to {
		v.GUID = from[i].Name
		if !copyGUIDs(v.Children, from[i].Children) {
			return false
		}
	}
	return true
}

// addSizes reads zpool list -v, where spares and the disks inside a vdev have a dash for a figure.
func addSizes(tops []*Vdev, list string) {
	rows := map[string][]string{}
	for line := range strings.Lines(list) {
		if f := strings.Fields(line); len(f) >= 6 {
			rows[f[0]] = f
		}
	}
	for _, top := range tops {
		if row := rows[top.GUID]; row != nil {
			top.Allocated, _ = strconv.ParseInt(row[2], 10, 64)
			// For a vdev of one disk, the column size has that of the device, which is more than a replacement needs.
			free, _ := strconv.ParseInt(row[3], 10, 64)
			top.Size = top.Allocated + free
			top.Expandable, _ = strconv.ParseInt(row[5], 10, 64)
		}
	}
}
