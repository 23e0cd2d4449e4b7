package znode

import (
	"path"
	"slices"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// maxClaimDirectories is the most that a status holds.
const maxClaimDirectories = 64

// claimDirectories returns the directories in which NFS claims' volumes are mounted, as far as the pools have been read.
func claimDirectories(node *node.Node) []string {
	var dirs []string
	for _, d := range node.Pools.FindAll(func(d *zfs.Dataset) bool { return d.Local[zfs.MarkProtocol] == string(v1alpha1.NFS) && d.Mounted }) {
		dirs = append(dirs, path.Dir(d.Mountpoint))
	}
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	return dirs[:min(len(dirs), maxClaimDirectories)]
}
