package ui

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
)

// Table is rows of cells, which may have tones.
type Table struct{ rows [][]string }

// NewTable starts a table with these headings.
func NewTable(headings ...string) *Table { return &Table{rows: [][]string{headings}} }

// Row adds a row of at most as many cells as there are headings.
func (t *Table) Row(cells ...string) { t.rows = append(t.rows, cells) }

// Table writes a table, without the columns that have nothing but a heading.
func (p *Printer) Table(t *Table) {
	headings := t.rows[0]
	widths := make([]int, len(headings))
	for _, row := range t.rows[1:] {
		for i, cell := range row {
			if width := lipgloss.Width(cell); width > 0 {
				widths[i] = max(widths[i], width, lipgloss.Width(headings[i]))
			}
		}
	}
	for n, row := range t.rows {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] > 0 {
				line.WriteString(Pad(cell, widths[i]+2))
			}
		}
		text := strings.TrimRight(line.String(), " ")
		if n == 0 {
			text = Bold(text)
		}
		p.Line(text)
	}
}

// Pad fills text up to a width.
func Pad(text string, width int) string {
	return text + strings.Repeat(" ", max(width-lipgloss.Width(text), 0))
}

// Branch returns the lines of a tree before an entry, and before that entry's children.
func Branch(last bool) (entry, children string) {
	if last {
		return "└─ ", "   "
	}
	return "├─ ", "│  "
}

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
