package zfs

import (
	"context"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// NewVdev is a top-level vdev to create.
type NewVdev struct {
	// Role is as in Vdev. Type is stripe, or what zpool takes.
	Role, Type string
	Paths      []string
}

// NewPool is a pool to create.
type NewPool struct {
	Name                       string
	Vdevs                      []NewVdev
	Properties, RootProperties Properties
	// Force lets vdevs differ in size or redundancy. It also switches off the checks of ZFS for used disks.
	Force bool
	// Key, if set, encrypts the root dataset.
	Key *Key
}

func (p NewPool) command() host.Command {
	args := []string{"create"}
	if p.Force {
		args = append(args, "-f")
	}
	args = slices.Concat(args, p.Properties.options("-o"), p.RootProperties.options("-O"), []string{p.Name}, vdevArgs(p.Vdevs))
	cmd := slow(change("zpool", args...))
	cmd.Scope = "pool " + p.Name
	if p.Key != nil {
		return p.Key.encrypt(cmd, "-O")
	}
	return cmd
}

// String is the command that creates the pool.
func (p NewPool) String() string { return p.command().String() }

// CreatePool creates the pool and mounts its root. It overwrites the disks: the caller must have just probed them.
func (c *Client) CreatePool(ctx context.Context, pool NewPool) error {
	_, err := c.exec(ctx, pool.command())
	return err
}

// vdevArgs spells vdevs in the grammar of zpool, where a bare path joins the mirror or raidz before it.
// So within each role, single disks come first.
func vdevArgs(vdevs []NewVdev) []string {
	var args []string
	for _, role := range []string{"data", "special", "dedup", "log", "cache", "spare"} {
		var single, grouped []string
		for _, v := range vdevs {
			switch {
			case v.Role != role:
			case v.Type == "stripe":
				single = append(single, v.Paths...)
			default:
				grouped = slices.Concat(grouped, []string{v.Type}, v.Paths)
			}
		}
		if role != "data" && len(single)+len(grouped) > 0 {
			args = append(args, role)
		}
		args = slices.Concat(args, single, grouped)
	}
	return args
}

// SetPool sets one property of a pool.
func (c *Client) SetPool(ctx context.Context, pool, property, value string) error {
	return c.do(ctx, pool, change("zpool", "set", property+"="+value, pool))
}
