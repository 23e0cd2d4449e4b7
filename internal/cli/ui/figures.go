package ui

import (
	"fmt"
	"strings"
)

// Bar draws a percentage in so many columns, with the figure behind it.
func Bar(percent int32, width int, tone func(...string) string) string {
	full := (min(max(int(percent), 0), 100)*width + 50) / 100
	return fmt.Sprintf("%s%s %d%%", tone(strings.Repeat("█", full)), Faint(strings.Repeat("░", width-full)), percent)
}
