package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/cli/ui"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
)

const (
	// temperatureTimeout is short, because the map is of use without them.
	temperatureTimeout = 30 * time.Second
	bayWidth           = 12
	// maxBayGap bounds the slots between two known bays that are drawn as empty. A wider gap is one in the numbering.
	maxBayGap = 24
)

func (a *app) addTemperatures(ctx context.Context, nodes []v1alpha1.ZNode, byNode [][]diskReport) {
	ctx, cancel := context.WithTimeout(ctx, temperatureTimeout)
	defer cancel()
	var wg sync.WaitGroup
	errs := make([]error, len(nodes))
	for n, node := range nodes {
		if isStale(&node) || len(byNode[n]) == 0 {
			continue
		}
		wg.Go(func() {
			var found []v1alpha1.Temperature
			found, errs[n] = a.inspector().Temperatures(ctx, node.Name)
			for _, t := range found {
				if i := slices.IndexFunc(byNode[n], func(d diskReport) bool { return d.ID == t.Disk }); i >= 0 {
					byNode[n][i].Celsius, byNode[n][i].Asleep = t.Celsius, t.Asleep
				}
			}
		})
	}
	wg.Wait()
	for n, err := range errs {
		if err != nil {
			a.warn("the temperatures of %s are left out: %v", nodes[n].Name, err)
		}
	}
}

func (a *app) printMaps(nodes []v1alpha1.ZNode, byNode [][]diskReport) {
	for n, node := range nodes {
		a.out.Line(ui.Bold(node.Name))
		bays := map[string]*diskReport{}
		for name := range node.Spec.Bays {
			bays[name] = nil
		}
		var loose [][]string
		for _, d := range byNode[n] {
			if d.Bay == "" {
				loose = append(loose, bayCell(cmp.Or(d.Serial, d.ID), &d))
			} else if bays[d.Bay] == nil || d.State != diskGone {
				bays[d.Bay] = &d
			}
		}
		for _, shelf := range shelves(slices.Collect(maps.Keys(bays))) {
			var cells [][]string
			for _, name := range shelf {
				cells = append(cells, bayCell(name, bays[name]))
			}
			a.out.Grid(cells, bayWidth)
		}
		if len(loose) > 0 {
			a.out.Line(ui.Faint("In no known bay; the ZNode's spec.bays names bays:"))
			a.out.Grid(loose, bayWidth)
		}
	}
}

var numberedBay = regexp.MustCompile(`^(.*?)(\d{1,4})$`)

// shelves groups bays that differ only in their last number, with the slots between them. Other bays make one group.
func shelves(bays []string) (all [][]string) {
	slices.SortFunc(bays, compareNames)
	var unnumbered []string
	lastPrefix, lastSlot := "", 0
	for _, bay := range bays {
		m := numberedBay.FindStringSubmatch(bay)
		if m == nil {
			unnumbered = append(unnumbered, bay)
			continue
		}
		slot, _ := strconv.Atoi(m[2]) // it is a few digits
		if len(all) == 0 || m[1] != lastPrefix || slot-lastSlot > maxBayGap {
			all, lastSlot = append(all, nil), slot
		}
		shelf := &all[len(all)-1]
		for empty := lastSlot + 1; empty < slot; empty++ {
			*shelf = append(*shelf, fmt.Sprintf("%s%d", m[1], empty))
		}
		*shelf, lastPrefix, lastSlot = append(*shelf, bay), m[1], slot
	}
	if len(unnumbered) > 0 {
		all = append(all, unnumbered)
	}
	return all
}

// bayCell returns the lines of one bay's box. d is nil for an empty bay.
func bayCell(title string, d *diskReport) []string {
	if d == nil {
		return []string{ui.Faint(title), ui.Faint("empty"), ""}
	}
	state, heat := d.shownState(), temperature(d)
	if isWornOrFailing(&d.Disk) && (d.MemberState == "" || isWorking(d.MemberState)) {
		state = string(d.SMART.Verdict)
	}
	status := colourState(state)
	if gap := bayWidth - len(state) - lipgloss.Width(heat); heat != "" && gap > 0 {
		status += strings.Repeat(" ", gap) + heat
	}
	// The end of a serial is what sets it apart.
	if runes := []rune(title); len(runes) > bayWidth {
		title = "…" + string(runes[len(runes)-bayWidth+1:])
	}
	return []string{ui.Bold(title), status, ui.Faint(cmp.Or(d.Pool, capacity.FormatDecimal(d.Size)+" "+medium(d.Disk)))}
}

func temperature(d *diskReport) string {
	hot := int64(70)
	if d.Rotational {
		hot = 50
	}
	switch {
	case d.Asleep:
		return ui.Faint("zzz")
	case d.Celsius == nil:
		return ""
	case *d.Celsius >= hot:
		return ui.Bad(fmt.Sprintf("%d°C", *d.Celsius))
	}
	return fmt.Sprintf("%d°C", *d.Celsius)
}
