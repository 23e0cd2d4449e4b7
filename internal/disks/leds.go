package disks

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// LED is one of the LEDs of an enclosure's slot, by its name in sysfs.
type LED string

// The LEDs.
const (
	Locate LED = "locate"
	Fault  LED = "fault"
)

// ErrNoLED means that a disk was never seen in a slot of an enclosure that the kernel knows.
var ErrNoLED = errors.New("its bay has no LED that the kernel can switch")

const ledKey = "lights"

type ledRecord struct {
	// Slots has each slot's last disk, by its id, so that the bay of a disk that is gone can still be lit.
	Slots map[string]Slot `json:"slots,omitempty"`
	// Lit has what we switched on, which is all that we ever switch off.
	Lit map[LED][]Slot `json:"lit,omitempty"`
}

// LEDs switches the LEDs of the node's enclosures. It is safe for concurrent use.
type LEDs struct {
	root  string
	store host.Store[ledRecord]
	mu    sync.Mutex
	// on has what this process has switched on, since an enclosure forgets that in a power cut.
	on map[string]bool
}

// NewLEDs returns the LEDs of the machine whose /sys is under root.
func NewLEDs(root, stateDir string) *LEDs {
	return &LEDs{root: root, store: host.Store[ledRecord]{Dir: stateDir}, on: map[string]bool{}}
}

// RecordSlots records which disk is in which slot.
func (l *LEDs) RecordSlots(inv Inventory) error {
	return l.edit(func(r *ledRecord) error {
		for _, disk := range inv {
			if disk.Slot != (Slot{}) {
				maps.DeleteFunc(r.Slots, func(_ string, slot Slot) bool { return slot == disk.Slot })
				r.Slots[disk.ID] = disk.Slot
			}
		}
		return nil
	})
}

// TurnOn switches on an LED of the disk with this id, and leaves the others as they are.
func (l *LEDs) TurnOn(light LED, id string) error {
	return l.edit(func(r *ledRecord) error { return l.add(r, light, id) })
}

// TurnOnOnly switches on this LED for the disks with these ids that have one, and switches it off where it was on for another.
func (l *LEDs) TurnOnOnly(light LED, ids []string) error {
	return l.edit(func(r *ledRecord) (err error) {
		var wanted []Slot
		for _, id := range ids {
			if addErr := l.add(r, light, id); !errors.Is(addErr, ErrNoLED) {
				wanted, err = append(wanted, r.Slots[id]), errors.Join(err, addErr)
			}
		}
		r.Lit[light] = slices.DeleteFunc(r.Lit[light], func(slot Slot) bool {
			if slices.Contains(wanted, slot) {
				return false
			}
			offErr := l.set(light, slot, false)
			if errors.Is(offErr, ErrNoLED) {
				return true
			}
			err = errors.Join(err, offErr)
			return offErr == nil
		})
		return err
	})
}

func (l *LEDs) add(r *ledRecord, light LED, id string) error {
	slot, known := r.Slots[id]
	if !known {
		return ErrNoLED
	}
	if !slices.Contains(r.Lit[light], slot) {
		// Saved first, so that no crash leaves it on for good.
		r.Lit[light] = append(r.Lit[light], slot)
		if err := l.store.Put(ledKey, *r); err != nil {
			return err
		}
	}
	return l.set(light, slot, true)
}

func (l *LEDs) set(light LED, slot Slot, on bool) error {
	key := fmt.Sprint(light, slot)
	if on && l.on[key] {
		return nil
	}
	dirs, err := slotDirs(l.root)
	if len(dirs[slot]) == 0 && err == nil {
		return ErrNoLED
	}
	value := "0"
	if on {
		value = "1"
	}
	for _, dir := range dirs[slot] {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, string(light)), []byte(value), 0o600))
	}
	l.on[key] = on && err == nil
	return err
}

func (l *LEDs) edit(change func(*ledRecord) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := ledRecord{Slots: map[string]Slot{}, Lit: map[LED][]Slot{}}
	// A damaged record is written anew: it holds nothing that is worth dark LEDs.
	if saved, _ := l.store.Get(ledKey); saved != nil {
		maps.Copy(r.Slots, saved.Slots)
		maps.Copy(r.Lit, saved.Lit)
	}
	err := change(&r)
	if len(r.Slots) == 0 {
		return err
	}
	return errors.Join(err, l.store.Put(ledKey, r))
}
