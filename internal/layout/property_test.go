package layout

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// TestMain makes every run the same. Flags on the command line still win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func drawInventory(t *rapid.T, least int) disks.Inventory {
	inv := shelf("D", "", rapid.IntRange(least, least+16).Draw(t, "disks"))
	for i := range inv {
		d := &inv[i]
		d.Model = rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "model")
		d.Controller = rapid.SampledFrom([]string{"x", "y", "z"}).Draw(t, "controller")
		d.Size = rapid.SampledFrom([]int64{fourTB, twelveTB}).Draw(t, "size")
		if rapid.IntRange(0, 7).Draw(t, "used") == 7 {
			d.State = rapid.SampledFrom([]disks.State{disks.InUse, disks.InPool, disks.Unreadable, disks.Ambiguous}).Draw(t, "state")
		}
	}
	return inv
}

// drawGroups returns groups of equal redundancy, which name only blank disks, and each of them once.
func drawGroups(t *rapid.T, inv disks.Inventory) []Group {
	var unnamed []string
	for _, d := range rapid.Permutation(inv).Draw(t, "naming order") {
		if d.State == disks.Blank {
			unnamed = append(unnamed, d.Serial)
		}
	}
	shapes := []Group{
		{Role: Data, Shape: Shape{Type: Mirror, Width: 2}}, {Role: Data, Shape: Shape{Type: Raidz1, Width: 3}}, {Role: Special, Shape: Shape{Type: Mirror, Width: 2}},
		{Role: Log, Shape: Shape{Type: Stripe, Width: 1}}, {Role: Cache, Shape: Shape{Type: Stripe, Width: 1}}, {Role: Spare, Shape: Shape{Type: Stripe, Width: 1}},
	}
	groups := rapid.SliceOfN(rapid.SampledFrom(shapes), 1, 5).Draw(t, "shapes")
	for i := range groups {
		g := &groups[i]
		g.Name, g.Count = fmt.Sprint("g", i), rapid.IntRange(1, 2).Draw(t, "count")
		if len(unnamed) >= g.disks() && rapid.IntRange(0, 2).Draw(t, "named") == 2 {
			g.Devices, unnamed = unnamed[:g.disks()], unnamed[g.disks():]
		} else {
			g.Selector = &Selector{Model: rapid.SampledFrom([]string{"[ab]", "[bc]", "[ac]", "*", "a", "b"}).Draw(t, "glob")}
		}
	}
	return groups
}

// solvable applies Hall's theorem: there is a solution unless some set of groups has too few disks between them.
func solvable(groups []Group, inv disks.Inventory) bool {
	for set := range 1 << len(groups) {
		need, usable := 0, map[string]bool{}
		for i, g := range groups {
			if set>>i&1 == 0 {
				continue
			}
			need += g.disks()
			for _, d := range inv {
				if d.State == disks.Blank && (slices.Contains(g.Devices, d.Serial) || g.Selector != nil && g.Selector.Matches(&d)) {
					usable[d.Serial] = true
				}
			}
		}
		if len(usable) < need {
			return false
		}
	}
	return true
}

func TestChooseFindsASafeLayoutWheneverOneExists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		inv := drawInventory(t, 4)
		groups := drawGroups(t, inv)
		l, err := Choose(owner, groups, inv)
		require.Equal(t, solvable(groups, inv), err == nil, "%v", err)
		if err != nil {
			require.Zero(t, l)
			return
		}
		taken := map[string]bool{}
		for _, g := range groups {
			var serials []string
			for _, v := range l.Vdevs {
				if v.Group != g.Name {
					continue
				}
				require.Len(t, v.Parts, g.Width)
				for _, d := range v.Parts {
					disk, _ := inv.FindByPath(d.Path())
					require.Equal(t, disks.Blank, disk.State)
					require.False(t, taken[d.Device.ID], "%s is used twice", d.Device.ID)
					require.True(t, g.Selector == nil || g.Selector.Matches(disk))
					taken[d.Device.ID] = true
					serials = append(serials, disk.Serial)
				}
			}
			require.Len(t, serials, g.disks())
			if g.Selector == nil {
				require.Equal(t, g.Devices, serials)
			}
		}
	})
}

func TestChooseIgnoresInputOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		inv := drawInventory(t, 8)
		groups := drawGroups(t, inv)
		first, firstErr := Choose(owner, groups, inv)
		second, secondErr := Choose(owner, rapid.Permutation(groups).Draw(t, "groups"), rapid.Permutation(inv).Draw(t, "inventory"))
		require.Equal(t, firstErr, secondErr)
		require.ElementsMatch(t, sketch(first), sketch(second))
	})
}

func TestChooseSpreadsEachVdevEvenly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := Group{
			Name: "g", Role: Data, Selector: &Selector{Model: "m"},
			Shape: Shape{Type: Raidz1, Width: rapid.IntRange(2, 9).Draw(t, "width")}, Count: rapid.IntRange(1, 4).Draw(t, "count"),
		}
		controllers := rapid.IntRange(1, 4).Draw(t, "controllers")
		inv := shelf("D", "m", controllers*g.disks())
		for i := range inv {
			inv[i].Controller = fmt.Sprint(i / g.disks())
		}
		l, err := Choose(owner, []Group{g}, inv)
		require.NoError(t, err)
		for _, v := range l.Vdevs {
			share := map[string]int{}
			for _, d := range v.Parts {
				disk, _ := inv.FindByPath(d.Path())
				share[disk.Controller]++
				require.LessOrEqual(t, share[disk.Controller], (g.Width+controllers-1)/controllers)
			}
		}
	})
}
