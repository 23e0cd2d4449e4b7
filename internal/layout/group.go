// Package layout turns a ZPool's groups into vdevs of particular disks, and compares them with an existing pool.
// Its functions are pure.
package layout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// Role is what a vdev is for.
type Role string

// The roles of a vdev.
const (
	Data    Role = "data"
	Special Role = "special"
	Dedup   Role = "dedup"
	Log     Role = "log"
	Cache   Role = "cache"
	Spare   Role = "spare"
)

// roles is in the order of a command line, where data vdevs must come first.
var roles = []Role{Data, Special, Dedup, Log, Cache, Spare}

// holdsData reports whether the pool is lost with a vdev of this role.
func (r Role) holdsData() bool { return r == Data || r == Special || r == Dedup }

func compareRoles(a, b Role) int { return cmp.Compare(slices.Index(roles, a), slices.Index(roles, b)) }

// Type is how a vdev arranges its disks.
type Type string

// The types of a vdev. A Stripe vdev is a single disk, as every cache and spare is.
const (
	Stripe Type = "stripe"
	Mirror Type = "mirror"
	Raidz1 Type = "raidz1"
	Raidz2 Type = "raidz2"
	Raidz3 Type = "raidz3"
)

// parity is 0 for all but raidz.
func (t Type) parity() int { return slices.Index([]Type{Raidz1, Raidz2, Raidz3}, t) + 1 }

// These keep a pool's status within the size of an object, but for the last, which is ZFS's own.
const (
	maxDisks = 512
	maxVdevs = 256
	maxWidth = 255
)

// Group is Count vdevs of Width disks each. It has either Devices or a Selector.
type Group struct {
	Name         string
	Role         Role
	Type         Type
	Width, Count int
	Devices      []string
	Selector     *Selector
}

func (g Group) disks() int { return g.Width * g.Count }

// redundancy is how many disks each vdev can lose.
func (g Group) redundancy() int {
	if g.Type == Mirror {
		return g.Width - 1
	}
	return g.Type.parity()
}

// Groups checks a spec's groups and fills in what they leave out.
func Groups(spec []v1alpha1.VdevGroup) ([]Group, error) {
	var (
		groups               []Group
		diskCount, vdevCount int
	)
	for _, s := range spec {
		g, err := parseGroup(s)
		if err != nil {
			return nil, fmt.Errorf("group %s: %w", s.Name, err)
		}
		if slices.ContainsFunc(groups, func(other Group) bool { return other.Name == g.Name }) {
			return nil, fmt.Errorf("two groups are named %s: rename one", g.Name)
		}
		groups = append(groups, g)
		diskCount += g.disks()
		vdevCount += g.Count
	}
	switch {
	case diskCount > maxDisks:
		return nil, fmt.Errorf("the groups have %d disks, and a pool can have %d: split it into several pools", diskCount, maxDisks)
	case vdevCount > maxVdevs:
		return nil, fmt.Errorf("the groups have %d vdevs, and a pool can have %d: use wider vdevs, or several pools", vdevCount, maxVdevs)
	case !slices.ContainsFunc(groups, func(g Group) bool { return g.Role == Data }):
		return nil, errors.New("a pool needs at least one group with the role data")
	}
	return groups, nil
}

func parseGroup(s v1alpha1.VdevGroup) (Group, error) {
	g := Group{
		Name: s.Name, Role: cmp.Or(Role(strings.ToLower(s.Role)), Data),
		Width: int(s.Width), Count: int(s.Count), Devices: slices.Clone(s.Devices),
	}
	if !slices.Contains(roles, g.Role) {
		return g, fmt.Errorf("role %q is not one of data, log, cache, spare, special and dedup", s.Role)
	}
	var err error
	if g.Type, err = parseType(s.Type, g.Role); err != nil {
		return g, err
	}
	if (len(s.Devices) > 0) == (s.Selector != nil) {
		return g, errors.New("give either devices or a selector")
	}
	if s.Selector != nil {
		if g.Selector, err = parseSelector(*s.Selector); err != nil {
			return g, err
		}
	}
	err = g.deriveShape()
	return g, err
}

func parseType(text string, role Role) (Type, error) {
	t := Type(strings.ToLower(text))
	if t == "raidz" {
		t = Raidz1
	}
	switch {
	case role == Cache || role == Spare:
		if t != "" {
			return "", fmt.Errorf("a %s group takes no type", role)
		}
		return Stripe, nil
	case t == Stripe || t == Mirror:
		return t, nil
	case t.parity() == 0:
		return "", errors.New("choose a type: stripe (no redundancy), mirror, raidz1, raidz2 or raidz3")
	case role != Data:
		return "", fmt.Errorf("a %s group is of type stripe or mirror", role)
	}
	return t, nil
}

func (g *Group) deriveShape() error {
	if g.Width < 0 || g.Count < 0 {
		return errors.New("width and count are at least 1")
	}
	if g.Type == Stripe {
		if g.Width > 1 {
			return errors.New("stripe, cache and spare groups have width 1: use count for the number of disks")
		}
		g.Width = 1
	}
	named := len(g.Devices)
	if g.Width == 0 {
		if named == 0 {
			return errors.New("with a selector, give the width: the number of disks in each vdev")
		}
		g.Width = max(named/max(g.Count, 1), 1)
	}
	if g.Count == 0 {
		g.Count = max(named/g.Width, 1)
	}
	least := max(g.Type.parity()+1, 2)
	switch {
	case named > 0 && named != g.disks():
		return fmt.Errorf("width %d times count %d is %d, but devices names %d: make them agree", g.Width, g.Count, g.disks(), named)
	case g.Type != Stripe && g.Width < least:
		return fmt.Errorf("a %s needs a width of at least %d, not %d", g.Type, least, g.Width)
	case g.Width > maxWidth:
		return fmt.Errorf("a vdev can have %d disks, not %d: raise count", maxWidth, g.Width)
	}
	return nil
}
