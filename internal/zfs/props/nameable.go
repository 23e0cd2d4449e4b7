package props

import (
	"slices"
	"strconv"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

var sizes = []string{"quota", "refquota", "reservation", "refreservation", "recordsize", "special_small_blocks"}

// Settable returns those of the properties that a spec may name and that say something, as a person would write them.
// A spec with just these changes nothing.
func Settable(have zfs.Properties, target Target, series zfs.Series) zfs.Properties {
	w := Wanted{Values: zfs.Properties{}, target: target, series: series}
	nameable := zfs.Properties{}
	for name, text := range have {
		p := native[name]
		value, err := w.parse(name, text)
		if err != nil || p.fixed || value == p.reset || text == "-" || !w.holds(have, name, value) {
			continue
		}
		if bytes, err := strconv.ParseInt(value, 10, 64); err == nil && slices.Contains(sizes, name) {
			value = shortSize(bytes)
		}
		nameable[name] = value
	}
	return nameable
}

// shortSize is exact.
func shortSize(bytes int64) string {
	units := []string{"", "K", "M", "G", "T", "P", "E"}
	for bytes > 0 && bytes%1024 == 0 {
		bytes, units = bytes/1024, units[1:]
	}
	return strconv.FormatInt(bytes, 10) + units[0]
}
