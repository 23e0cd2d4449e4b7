package layout

import (
	"fmt"
	"slices"
	"strconv"
)

// Warnings lists what is allowed in these groups but seldom meant.
func Warnings(groups []Group) []string {
	var warnings, bare, widths []string
	for _, g := range groups {
		if g.Role.holdsData() && g.redundancy() == 0 {
			bare = append(bare, g.Name)
		}
		if width := strconv.Itoa(g.Width); g.Role == Data && !slices.Contains(widths, width) {
			widths = append(widths, width)
		}
	}
	if len(bare) > 0 {
		warnings = append(warnings, fmt.Sprintf("no redundancy in group %s: if one of its disks fails, the whole pool is lost", few(bare, ", ")))
	}
	if len(widths) > 1 {
		warnings = append(warnings, fmt.Sprintf("the data vdevs have unequal widths (%s), so they differ in speed and fill unevenly", few(widths, ", ")))
	}
	return warnings
}
