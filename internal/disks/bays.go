package disks

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const byPath = "/dev/disk/by-path/"

// Bays maps the names that a person gave to bays to their names under /dev/disk/by-path.
type Bays map[string]string

var (
	bayName       = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_.:]{0,62}$`)
	wholeDiskPath = regexp.MustCompile(`^[a-z]+-[^/\s]+$`)
	partitionPath = regexp.MustCompile(`-part\d+$`)
)

func trimByPath(typed string) string { return strings.TrimPrefix(strings.ToLower(typed), byPath) }

// Check says what is wrong with the bays. One that no disk is in is merely empty.
func (b Bays) Check() error {
	names, paths := map[string]string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(b)) {
		path, lower := trimByPath(b[name]), strings.ToLower(name)
		switch {
		case !bayName.MatchString(name):
			return fmt.Errorf("%.70q cannot name a bay: use up to 63 letters, digits, dashes, underscores, dots and colons", name)
		case !wholeDiskPath.MatchString(path) || partitionPath.MatchString(path):
			return fmt.Errorf("bay %s has %q: write the name of a whole disk under %s, such as pci-0000:00:17.0-ata-1", name, b[name], byPath)
		case names[lower] != "":
			return fmt.Errorf("bays %s and %s differ only in letter case: rename one", names[lower], name)
		case paths[path] != "":
			return fmt.Errorf("bays %s and %s have the same path: remove one", paths[path], name)
		}
		names[lower], paths[path] = name, name
	}
	return nil
}

// NameBays puts the disks into these bays. No other disk keeps one of their names.
func (inv Inventory) NameBays(bays Bays) {
	if len(bays) == 0 {
		return
	}
	taken, named := map[string]bool{}, map[string]string{}
	for name, path := range bays {
		taken[strings.ToLower(name)], named[byPath+trimByPath(path)] = true, name
	}
	for i := range inv {
		disk := &inv[i]
		if taken[strings.ToLower(disk.Bay)] {
			disk.Bay = ""
		}
		for _, link := range disk.Links {
			if name := named[strings.ToLower(link)]; name != "" {
				disk.Bay = name
				break
			}
		}
	}
	inv.sort()
}
