package zfs

import (
	"context"
	"slices"
)

// NewVdev is a top-level vdev to create.
type NewVdev struct {
	// Role and Type are as in Vdev.
	Role, Type string
	Paths      []string
}

// NewPool is a pool to create.
type NewPool struct {
	Name                       string
	Vdevs                      []NewVdev
	Properties, RootProperties Properties
	// Force lets vdevs differ in width or size. It also switches off the checks of ZFS for used disks.
	Force bool
}

// CreatePool creates the pool and mounts its root. It overwrites the disks: the caller must have just probed them.
func (c *Client) CreatePool(ctx context.Context, pool NewPool) error {
	args := []string{"create"}
	if pool.Force {
		args = append(args, "-f")
	}
	args = slices.Concat(args, pool.Properties.options("-o"), pool.RootProperties.options("-O"), []string{pool.Name}, vdevArgs(pool.Vdevs))
	cmd := slow(change("zpool", args...))
	cmd.Scope = "pool " + pool.Name
	_, err := c.exec(ctx, cmd)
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
	_, err := c.onPool(ctx, pool, change("zpool", "set", property+"="+value, pool))
	return err
}
