package ui

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"
)

// Progress shows long work: on a terminal as one line that is drawn again, and elsewhere as a line for each change.
type Progress struct {
	To   *Printer
	last string
}

// Show draws a message, with a percentage and a time left if they are known.
func (p *Progress) Show(message string, percent *int32, timeLeft string) {
	if timeLeft != "" {
		message = timeLeft + " left, " + message
	}
	if percent != nil && p.To.terminal {
		message = Bar(*percent, 24, Good) + " " + message
	} else if percent != nil {
		message = fmt.Sprintf("%d%% %s", *percent, message)
	}
	if message == p.last {
		return
	}
	p.Clear()
	if p.last = message; p.To.terminal {
		// A line that wraps could not be drawn over.
		p.To.Printf("%s", lipgloss.NewStyle().Inline(true).MaxWidth(p.To.Width-1).Render(message))
	} else {
		p.To.Line(message)
	}
}

// Clear makes way for other output.
func (p *Progress) Clear() {
	if p.To.terminal && p.last != "" {
		fmt.Fprint(p.To.Raw, "\r\x1b[K")
	}
	p.last = ""
}

// Bar draws a percentage in so many columns, with the figure behind it.
func Bar(percent int32, width int, tone func(...string) string) string {
	full := (min(max(int(percent), 0), 100)*width + 50) / 100
	return fmt.Sprintf("%s%s %d%%", tone(strings.Repeat("█", full)), Faint(strings.Repeat("░", width-full)), percent)
}
