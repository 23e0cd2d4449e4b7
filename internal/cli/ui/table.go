package ui

import (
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
