package disks

import (
	"maps"
	"sync"
)

// memory is what a Scanner keeps between scans, so that it need not wake a disk to learn it again.
type memory struct {
	mu sync.Mutex
	// epoch counts the times that the inventory went out of date.
	epoch uint64
	notes map[identity]*note
	// claimed has the kernel names of the disks being written, and whether a uevent for each was held back.
	claimed map[string]bool
}

// note is the outcome of reading a device. Its verdict is zero while that is yet to be done.
type note struct {
	verdict verdict
	// writes is the device's count of writes before the read.
	writes string
	// exclusive means that the device was last found busy, which only an exclusive open can disprove.
	exclusive bool
}

func (m *memory) now() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.epoch
}

// recall returns a copy of the note on a device, and the function that completes it.
// What is completed after a uevent for the disk is dropped.
func (m *memory) recall(dev *blockDevice) (note, func(verdict)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.notes[dev.identity]
	// No uevent follows the kernel's own writes, such as a pool's labels, nor anybody's where there is no udev.
	if n == nil || n.writes != dev.writes && (n.verdict.state == Blank || !dev.udev.known) {
		n = &note{writes: dev.writes}
		m.notes[dev.identity] = n
	}
	return *n, func(v verdict) {
		m.mu.Lock()
		defer m.mu.Unlock()
		n.verdict, n.writes = v, dev.writes
	}
}

// correct records what a closer look has found, so that the device is not chosen again.
func (m *memory) correct(dev *blockDevice, v verdict) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
	m.notes[dev.identity] = &note{verdict: v, writes: dev.writes}
}

// invalidate outdates the inventory, and the verdicts that can change without a uevent.
func (m *memory) invalidate() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
	for id, n := range m.notes {
		if n.verdict.state == Unreadable || n.verdict.busy {
			m.notes[id] = &note{exclusive: n.verdict.busy}
		}
	}
}

// outdate makes the next scan list the disks again, and keeps every verdict.
func (m *memory) outdate() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
}

// touch takes note of a uevent for a disk or its partitions, and reports whether to pass it on.
// Creating a pool causes hundreds, and a scan for each would only slow it down.
func (m *memory) touch(disk string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, ok := m.claimed[disk]; ok {
		m.claimed[disk] = true
		return false
	}
	m.epoch++
	maps.DeleteFunc(m.notes, func(id identity, _ *note) bool { return id.disk == disk })
	return true
}

func (m *memory) forgetAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
	clear(m.notes)
}

func (m *memory) claim(devices []Device) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
	for _, dev := range devices {
		m.claimed[dev.identity.disk] = false
	}
}

func (m *memory) isClaimed(disk string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, ok := m.claimed[disk]
	return ok
}

// release ends a claim, and reports whether it held back any uevent.
func (m *memory) release() (heldBack bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
	for disk, touched := range m.claimed {
		heldBack = heldBack || touched
		maps.DeleteFunc(m.notes, func(id identity, _ *note) bool { return id.disk == disk })
	}
	clear(m.claimed)
	return heldBack
}
