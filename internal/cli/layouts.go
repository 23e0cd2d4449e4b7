package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
	"github.com/zfs-operator/zfs-operator/internal/words"
)

const (
	stripe = "stripe"
	mirror = "mirror"
	// maxVdevWidth is a limit of ZFS.
	maxVdevWidth = 255
)

var vdevTypes = []string{stripe, mirror, "raidz1", "raidz2", "raidz3", "draid1", "draid2", "draid3"}

// poolLayout is data vdevs of one type, and hot spares.
type poolLayout struct {
	Type string `json:"type"`
	// Widths has the number of disks in each vdev.
	Widths      []int `json:"widths"`
	Spares      int   `json:"spares"`
	Data        int   `json:"data,omitempty"`
	DRAIDSpares int   `json:"draidSpares,omitempty"`
}

func (l *poolLayout) bindFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&l.Type, "type", "", "stripe, mirror, raidz1 to raidz3, or draid1 to draid3")
	flags.IntSliceVar(&l.Widths, "width", nil, "the disks in each vdev, or a list with one number for each, such as 18,6")
	flags.IntVar(&l.Spares, "spares", 0, "how many of the disks are hot spares")
	flags.IntVar(&l.Data, "data", 0, "dRAID: the data disks in each stripe (default 8, or as many as fit)")
	flags.IntVar(&l.DRAIDSpares, "draid-spares", 0, "dRAID: the distributed spares of each vdev")
	completeFlag(cmd, "type", oneOf(vdevTypes...))
}

func (l poolLayout) isDRAID() bool { return strings.HasPrefix(l.Type, "draid") }

func (l poolLayout) parity() int {
	if l.Type == stripe || l.Type == mirror {
		return 0
	}
	return int(l.Type[len(l.Type)-1] - '0')
}

// checkFlags refuses flags that contradict each other, and spells the type as a ZPool does.
func (l *poolLayout) checkFlags(disks int) error {
	if l.Type = strings.ToLower(l.Type); l.Type == "raidz" || l.Type == "draid" {
		l.Type += "1"
	}
	switch {
	case l.Type != "" && !slices.Contains(vdevTypes, l.Type):
		return fmt.Errorf("--type %s is not one of %s", l.Type, strings.Join(vdevTypes, ", "))
	case l.Type == "" && len(l.Widths) > 0:
		return errors.New("--width goes with --type")
	case !l.isDRAID() && (l.Data != 0 || l.DRAIDSpares != 0):
		return errors.New("--data and --draid-spares go with --type draid1, draid2 or draid3")
	case min(l.Spares, l.Data, l.DRAIDSpares) < 0 || max(l.Data, l.DRAIDSpares) >= maxVdevWidth:
		return fmt.Errorf("--spares cannot be negative, and --data and --draid-spares are from 0 to %d", maxVdevWidth-1)
	case l.Spares >= disks:
		return fmt.Errorf("%s of %s leave none for data: lower --spares", words.Count(l.Spares, "spare"), words.Count(disks, "disk"))
	}
	return nil
}

// fit gives each of so many disks a place, with defaults for what the flags left out.
func (l poolLayout) fit(disks int) (poolLayout, error) {
	room := disks - l.Spares
	if len(l.Widths) == 0 {
		l.Widths = []int{cmp.Or(map[string]int{stripe: 1, mirror: 2}[l.Type], room)}
	}
	narrowest, least := slices.Min(l.Widths), max(l.parity()+1, 2)
	if l.isDRAID() {
		l.Data = cmp.Or(l.Data, max(min(narrowest-l.parity()-l.DRAIDSpares, 8), 1))
		least = l.Data + l.parity() + l.DRAIDSpares
	}
	switch widest := slices.Max(l.Widths); {
	case l.Type == stripe && (narrowest != 1 || widest != 1):
		return l, errors.New("each disk of a stripe is a vdev of its own: drop --width")
	case l.Type != stripe && narrowest < least:
		return l, fmt.Errorf("this %s needs at least %d disks in each vdev, not %d: use more disks, or less parity", l.Type, least, narrowest)
	case widest > maxVdevWidth:
		return l, fmt.Errorf("a vdev has at most %d disks, not %d: give a smaller --width", maxVdevWidth, widest)
	}
	if len(l.Widths) == 1 {
		l.Widths = slices.Repeat(l.Widths, max(room/narrowest, 1))
	}
	used := 0
	for _, width := range l.Widths {
		used += width
	}
	switch {
	case used > room:
		return l, fmt.Errorf("%s needs %d disks, and there are %d besides spares: lower --width or --spares", l, used, room)
	case used < room:
		return l, fmt.Errorf("%s leaves %s over: give --spares %d, or another --width", l, words.Count(room-used, "disk"), disks-used)
	}
	return l, nil
}

// String describes the layout, as in "2 × raidz2 of 6".
func (l poolLayout) String() string {
	var names []string
	for _, width := range l.Widths {
		switch {
		case l.Type == stripe:
			return fmt.Sprintf("stripe of %d", len(l.Widths))
		case l.isDRAID():
			names = append(names, fmt.Sprintf("%s:%dd:%ds of %d", l.Type, l.Data, l.DRAIDSpares, width))
		default:
			names = append(names, fmt.Sprintf("%s of %d", l.Type, width))
		}
	}
	return countNames(names)
}

// countNames counts equal names.
func countNames(names []string) string {
	counts := map[string]int{}
	var distinct []string
	for _, name := range names {
		if counts[name]++; counts[name] == 1 {
			distinct = append(distinct, name)
		}
	}
	for i, name := range distinct {
		if counts[name] > 1 {
			distinct[i] = fmt.Sprintf("%d × %s", counts[name], name)
		}
	}
	return strings.Join(distinct, " + ")
}

// sensibleLayouts has, for each type, the two widest vdevs that still resilver in good time and leave the fewest disks
// over. Those become spares.
func sensibleLayouts(disks, spares int) (layouts []poolLayout) {
	room := disks - spares
	if room == 1 {
		return []poolLayout{{Type: stripe, Widths: []int{1}, Spares: spares}}
	}
	for _, kind := range []struct {
		name        string
		least, most int
	}{{mirror, 2, 2}, {mirror, 3, 3}, {"raidz1", 3, 8}, {"raidz2", 4, 12}, {"raidz3", 7, 15}} {
		var best []poolLayout
		for width := min(kind.most, room); width >= kind.least; width-- {
			l := poolLayout{Type: kind.name, Widths: slices.Repeat([]int{width}, room/width), Spares: spares + room%width}
			if len(best) == 0 || l.Spares < best[0].Spares {
				best = []poolLayout{l}
			} else if l.Spares == best[0].Spares && len(best) < 2 {
				best = append(best, l)
			}
		}
		layouts = append(layouts, best...)
	}
	if room >= 20 && room <= maxVdevWidth {
		layouts = append(layouts, poolLayout{Type: "draid2", Widths: []int{room}, Spares: spares, Data: 8, DRAIDSpares: 2 + room/60})
	}
	return layouts
}

// usualType is the one to choose without knowing the workload.
func usualType(disks int) string {
	switch disks {
	case 1:
		return stripe
	case 2:
		return mirror
	case 3:
		return "raidz1"
	}
	return "raidz2"
}

// estimate is what a layout gives on disks of one size.
type estimate struct {
	Layout string `json:"layout"`
	poolLayout
	// UsableBytes is used plus available of the new pool's root dataset.
	UsableBytes int64 `json:"usableBytes"`
	// SizeBytes is what zpool list shows.
	SizeBytes int64 `json:"sizeBytes"`
	// Survives is how many disks may fail, whichever they are. SurvivesAtBest is how many if they are spread evenly.
	Survives       int `json:"survives"`
	SurvivesAtBest int `json:"survivesAtBest"`
}

func (l poolLayout) estimate(diskSize int64, ashift int) estimate {
	e := estimate{Layout: l.String(), poolLayout: l, Survives: maxVdevWidth}
	var vdevs []capacity.Vdev
	for _, width := range l.Widths {
		vdevs = append(vdevs, capacity.Vdev{
			Width: width, Parity: l.parity(), Data: l.Data, Spares: l.DRAIDSpares, Member: capacity.WholeDisk(diskSize), Ashift: ashift,
		})
		redundancy := cmp.Or(l.parity(), width-1)
		e.Survives, e.SurvivesAtBest = min(e.Survives, redundancy), e.SurvivesAtBest+redundancy
	}
	space := capacity.Of(vdevs)
	e.UsableBytes, e.SizeBytes = space.Usable, space.Size
	return e
}

func (e estimate) survival() string {
	switch {
	case e.Survives == 0:
		return "no failure"
	case e.SurvivesAtBest > e.Survives:
		return fmt.Sprintf("any %s, at best %d", words.Count(e.Survives, "failure"), e.SurvivesAtBest)
	}
	return "any " + words.Count(e.Survives, "failure")
}
