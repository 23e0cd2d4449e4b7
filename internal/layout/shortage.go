package layout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// shortageError explains why these groups, taken together, cannot be filled.
func shortageError(short []*assignment, inv disks.Inventory, named map[*disks.Disk]string) error {
	slices.SortFunc(short, func(a, b *assignment) int { return cmp.Compare(a.Name, b.Name) })
	var (
		need  int
		names []string
	)
	usable := map[*disks.Disk]bool{}
	for _, d := range short {
		need += d.disks()
		names = append(names, d.Name)
		for _, disk := range d.candidates {
			usable[disk] = true
		}
	}
	parts := []string{fmt.Sprintf("group %s needs %s with %s and the node has %d",
		names[0], plural(need, "blank disk"), short[0].Selector, len(usable))}
	if len(short) > 1 {
		parts[0] = fmt.Sprintf("groups %s select the same disks: they need %d blank ones between them and the node has %d",
			joinFirst(names, ", "), need, len(usable))
	}

	var passedOver []string
	kinds := map[string]int{}
	for i := range inv {
		disk := &inv[i]
		matches := slices.ContainsFunc(short, func(d *assignment) bool { return d.Selector.Matches(disk) })
		switch {
		case matches && named[disk] != "":
			passedOver = append(passedOver, fmt.Sprintf("%s is for group %s", disk.Name, named[disk]))
		case matches && disk.State != disks.Blank:
			passedOver = append(passedOver, whyNotBlank(disk.Name, &disk.Device))
		}
		if disk.State == disks.Blank && !disk.Loop {
			kinds[modelAndSize(disk)]++
		}
	}
	if len(passedOver) > 0 {
		parts = append(parts, joinFirst(passedOver, "; "))
	}
	var models []string
	for _, k := range slices.Sorted(maps.Keys(kinds)) {
		models = append(models, fmt.Sprintf("%d x %s", kinds[k], k))
	}
	parts = append(parts, "blank models here: "+cmp.Or(joinFirst(models, ", "), "none"), "add disks, or change the selector, width or count")
	return errors.New(strings.Join(parts, "; "))
}

func modelAndSize(d *disks.Disk) string {
	return fmt.Sprintf("%s (%s)", cmp.Or(d.Model, "no model"), decimalSize(d.Size))
}
