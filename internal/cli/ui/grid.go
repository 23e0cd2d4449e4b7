package ui

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
)

// Grid draws boxes of equally many lines, in rows that are as even as the Printer's width allows. Lines are cut to the width.
func (p *Printer) Grid(cells [][]string, width int) {
	const most = 12
	fit := min(max((p.Width-1)/(width+3), 1), most)
	rows := (len(cells) + fit - 1) / fit
	columns := (len(cells) + rows - 1) / rows
	rule := func(left, middle, right string) {
		p.Line(Faint(left + strings.Join(slices.Repeat([]string{strings.Repeat("─", width+2)}, columns), middle) + right))
	}
	cut, wall := lipgloss.NewStyle().Inline(true).MaxWidth(width), Faint("│")
	rule("┌", "┬", "┐")
	for first := 0; first < len(cells); first += columns {
		if first > 0 {
			rule("├", "┼", "┤")
		}
		for line := range cells[first] {
			text := wall
			for i := first; i < first+columns; i++ {
				content := ""
				if i < len(cells) {
					content = cut.Render(cells[i][line])
				}
				text += " " + Pad(content, width+1) + wall
			}
			p.Line(text)
		}
	}
	rule("└", "┴", "┘")
}
