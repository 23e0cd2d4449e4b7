package zfs

import (
	"cmp"
	"fmt"
	"strings"
)

// defaults has the properties that decide whether and where a dataset is mounted, written, shared or seen.
var defaults = Properties{
	"mountpoint": "", "canmount": "on", "readonly": "off", "volmode": "default", "sync": "standard", "sharenfs": "off", "sharesmb": "off",
}

// Setting is the effective value of a property, and where that comes from.
type Setting struct {
	Name, Value string
	// Source is as ZFS prints it: local, default, received, temporary, or "inherited from" a dataset.
	Source string
}

// Inherited reports whether the value is that of a dataset above.
func (s Setting) Inherited() bool { return strings.HasPrefix(s.Source, "inherited") }

func (s Setting) String() string { return fmt.Sprintf("%s=%s (%s)", s.Name, s.Value, s.Source) }

// Setting returns one of the deciding properties: mountpoint, canmount, readonly, volmode, sync, sharenfs or sharesmb.
func (d *Dataset) Setting(name string) Setting {
	if s, ok := d.foreign[name]; ok {
		return s
	}
	if value, ok := d.Local[name]; ok {
		return Setting{name, value, "local"}
	}
	return Setting{name, cmp.Or(defaults[name], d.Mountpoint), "default"}
}

func (d *Dataset) takeSetting(property, source, value string) {
	if _, deciding := defaults[property]; !deciding || source == "local" || source == "default" || source == "-" {
		return
	}
	if d.foreign == nil {
		d.foreign = map[string]Setting{}
	}
	s := Setting{strings.Clone(property), strings.Clone(value), strings.Clone(source)}
	d.foreign[s.Name] = s
}
