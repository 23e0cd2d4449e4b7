package disks

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// WithEnclosures has the Scanner name bays after enclosure slots, and keep the enclosures' numbers in dir.
func (s *Scanner) WithEnclosures(dir string) *Scanner {
	s.enclosures = &host.Store[[]string]{Dir: dir}
	return s
}

// Slot is a place in the enclosure with this SES logical id.
type Slot struct {
	Enclosure string `json:"enclosure"`
	Number    int    `json:"number"`
}

// readSlots returns the slot of each disk that the kernel has matched with one, by kernel name.
func readSlots(root string) (map[string]Slot, error) {
	all, err := slotDirs(root)
	slots := map[string]Slot{}
	for slot, dirs := range all {
		for _, dir := range dirs {
			// An empty slot has no device.
			inSlot, _ := os.ReadDir(filepath.Join(dir, "device/block"))
			for _, disk := range inSlot {
				slots[disk.Name()] = slot
			}
		}
	}
	return slots, err
}

// slotDirs returns where sysfs has each slot: once for each path to its enclosure.
func slotDirs(root string) (map[Slot][]string, error) {
	class := filepath.Join(root, "sys/class/enclosure")
	enclosures, err := os.ReadDir(class)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	dirs := map[Slot][]string{}
	for _, enclosure := range enclosures {
		a := &sysfsDir{dir: filepath.Join(class, enclosure.Name())}
		id := a.optional("id")
		for _, component := range a.list(".") {
			number, parseErr := strconv.Atoi(a.optional(component + "/slot"))
			if id == "" || parseErr != nil || number < 0 {
				continue
			}
			slot := Slot{id, number}
			dirs[slot] = append(dirs[slot], filepath.Join(a.dir, component))
		}
		err = errors.Join(err, a.err)
	}
	return dirs, err
}

// numberEnclosures returns ids by their number. A number is never given again, so that an enclosure
// which is added or switched off renames no bay of another.
func (s *Scanner) numberEnclosures(slots map[string]Slot) ([]string, error) {
	const key = "enclosures"
	var known, added []string
	if saved, err := s.enclosures.Get(key); host.UnlessDamaged(err) != nil {
		return nil, err
	} else if saved != nil {
		known = *saved
	}
	for _, slot := range slots {
		if !slices.Contains(known, slot.Enclosure) {
			added = append(added, slot.Enclosure)
		}
	}
	slices.Sort(added)
	known = append(known, slices.Compact(added)...)
	return known, s.enclosures.Put(key, known)
}

// nameSlots gives a bay to each disk in an enclosure that has no alias, unless another disk claims that name too.
func (s *Scanner) nameSlots(inv Inventory) error {
	if s.enclosures == nil {
		return nil
	}
	slots, err := readSlots(s.root)
	if err != nil || len(slots) == 0 {
		return err
	}
	numbers, err := s.numberEnclosures(slots)
	if err != nil {
		return err
	}
	names, claims := map[*Disk]string{}, map[string]int{}
	for i := range inv {
		disk := &inv[i]
		if disk.Slot = slots[disk.KernelName]; disk.Slot != (Slot{}) && disk.Bay == "" {
			names[disk] = fmt.Sprintf("e%ds%d", slices.Index(numbers, disk.Slot.Enclosure), disk.Slot.Number)
		}
		claims[strings.ToLower(disk.Bay)+names[disk]]++
	}
	for disk, name := range names {
		if claims[name] == 1 {
			disk.Bay = name
		}
	}
	return nil
}
