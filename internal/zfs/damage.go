package zfs

import (
	"context"
	"slices"
	"strings"
)

// DamagedFiles lists what has permanent errors, sorted, as zpool status -v names it.
func (c *Client) DamagedFiles(ctx context.Context, pool string) ([]string, error) {
	out, err := c.onPool(ctx, pool, read("zpool", "status", "-v", pool))
	if err != nil {
		return nil, err
	}
	_, list, _ := strings.Cut(out, "\nerrors: Permanent errors have been detected in the following files:\n")
	var files []string
	for line := range strings.Lines(list) {
		line = strings.TrimSuffix(line, "\n")
		if file, ok := strings.CutPrefix(line, "        "); ok {
			files = append(files, file)
		} else if line != "" && len(files) > 0 {
			// The name has a newline in it.
			files[len(files)-1] += "\n" + line
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// HolderOf returns the dataset that has one of DamagedFiles, or nil, and the snapshot's name if the file is in one.
func HolderOf(file string, datasets []*Dataset) (holder *Dataset, snapshot string) {
	longest := -1
	for _, d := range datasets {
		prefix, snapshots, end := d.Name+":", d.Name+"@", ":"
		if strings.HasPrefix(file, "/") {
			if !d.Mounted {
				continue
			}
			prefix = strings.TrimSuffix(d.Mountpoint, "/") + "/"
			snapshots, end = prefix+".zfs/snapshot/", "/"
		}
		rest, inSnapshot := strings.CutPrefix(file, snapshots)
		if len(prefix) <= longest || (!inSnapshot && !strings.HasPrefix(file, prefix)) {
			continue
		}
		holder, snapshot, longest = d, "", len(prefix)
		if inSnapshot {
			snapshot = beforePath(rest, end)
		}
	}
	return holder, snapshot
}

// beforePath returns the snapshot's name that starts the text. The name may have colons of its own.
func beforePath(text, end string) string {
	if i := strings.IndexAny(text, "/<"); i >= 0 {
		text = text[:i]
	}
	return strings.TrimSuffix(text, end)
}
