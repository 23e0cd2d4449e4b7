package capacity

import (
	"math"
	"strconv"
)

// Format rounds to three digits in binary units: 14.4Ti.
func Format(n int64) string { return rounded(n, 1024, "", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei") }

// FormatDecimal rounds to three digits in the units in which disks are sold: 4TB.
func FormatDecimal(n int64) string { return rounded(n, 1000, "B", "kB", "MB", "GB", "TB", "PB", "EB") }

func rounded(n int64, base float64, units ...string) string {
	value := float64(n)
	for value >= base {
		value, units = value/base, units[1:]
	}
	scale := 1.0
	if value < 10 {
		scale = 100
	} else if value < 100 {
		scale = 10
	}
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64) + units[0]
}
