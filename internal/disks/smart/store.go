package smart

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/host"
)

// Entry is a disk with what is known of its health.
type Entry struct {
	Disk disks.Disk `json:"-"`
	// Reading is the last one that the disk was awake for. It is zero if there was none.
	Reading
	// Asked is when it was last asked, and Asleep whether it then slept.
	Asked  time.Time
	Asleep bool
	// Tested is when each scheduled self-test last began. It is shared, and replaced rather than changed.
	Tested map[Test]time.Time
}

const storeKey = "smart"

// Book keeps the last readings, so that looking them up touches no disk. Its zero value is ready for use, but for Save.
type Book struct {
	store   host.Store[map[string]Entry]
	mu      sync.Mutex
	entries []Entry
}

// Open starts the Book from what was saved in dir, so that a restart neither hides a failing disk nor repeats a self-test.
func (b *Book) Open(dir string) {
	b.store.Dir = dir
	// Without a record that can be read, the disks are asked again.
	if saved, _ := b.store.Get(storeKey); saved != nil {
		for _, id := range slices.Sorted(maps.Keys(*saved)) {
			e := (*saved)[id]
			e.Disk.ID = id
			b.entries = append(b.entries, e)
		}
	}
}

// Save keeps the readings for the next process.
func (b *Book) Save() error {
	saved := map[string]Entry{}
	for _, e := range b.Entries() {
		saved[e.Disk.ID] = e
	}
	return b.store.Put(storeKey, saved)
}

// Entries returns the node's disks as of the last List.
func (b *Book) Entries() []Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.entries)
}

// Of returns the entry of the disk with this id, which is zero if there is none.
func (b *Book) Of(id string) Entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := b.index(id); i >= 0 {
		return b.entries[i]
	}
	return Entry{}
}

// List makes these the disks. One that stays keeps its reading.
func (b *Book) List(inv disks.Inventory) {
	b.mu.Lock()
	defer b.mu.Unlock()
	entries := make([]Entry, len(inv))
	for i, disk := range inv {
		if known := b.index(disk.ID); known >= 0 {
			entries[i] = b.entries[known]
		}
		entries[i].Disk = disk
	}
	b.entries = entries
}

// Put replaces the entry of a disk that is still listed.
func (b *Book) Put(e Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := b.index(e.Disk.ID); i >= 0 {
		b.entries[i] = e
	}
}

func (b *Book) index(id string) int {
	return slices.IndexFunc(b.entries, func(e Entry) bool { return e.Disk.ID == id })
}
