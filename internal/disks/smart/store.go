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

// Store keeps the last readings, so that looking them up touches no disk. Its zero value is ready for use, but for Save.
type Store struct {
	file    host.Store[map[string]Entry]
	mu      sync.Mutex
	entries []Entry
}

// Load loads what was saved in dir, so that a restart neither hides a failing disk nor repeats a self-test.
func (s *Store) Load(dir string) {
	s.file.Dir = dir
	// Without a record that can be read, the disks are asked again.
	if saved, _ := s.file.Get(storeKey); saved != nil {
		for _, id := range slices.Sorted(maps.Keys(*saved)) {
			e := (*saved)[id]
			e.Disk.ID = id
			s.entries = append(s.entries, e)
		}
	}
}

// Save keeps the readings for the next process.
func (s *Store) Save() error {
	saved := map[string]Entry{}
	for _, e := range s.Entries() {
		saved[e.Disk.ID] = e
	}
	return s.file.Put(storeKey, saved)
}

// Entries returns an entry for each of the node's disks.
func (s *Store) Entries() []Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.entries)
}

// Get returns the entry of the disk with this id, which is zero if there is none.
func (s *Store) Get(id string) Entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.index(id); i >= 0 {
		return s.entries[i]
	}
	return Entry{}
}

// SetDisks sets the node's disks. One that stays keeps its reading.
func (s *Store) SetDisks(inv disks.Inventory) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries := make([]Entry, len(inv))
	for i, disk := range inv {
		if known := s.index(disk.ID); known >= 0 {
			entries[i] = s.entries[known]
		}
		entries[i].Disk = disk
	}
	s.entries = entries
}

// Put replaces the entry of a disk that is still listed.
func (s *Store) Put(e Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.index(e.Disk.ID); i >= 0 {
		s.entries[i] = e
	}
}

func (s *Store) index(id string) int {
	return slices.IndexFunc(s.entries, func(e Entry) bool { return e.Disk.ID == id })
}
