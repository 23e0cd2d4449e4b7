package disks

import (
	"maps"
	"sync"
)

// probeCache is what a Scanner keeps between scans, so that it need not wake a disk to learn it again.
type probeCache struct {
	mu sync.Mutex
	// epoch counts the times that the inventory went out of date.
	epoch  uint64
	probes map[identity]*cachedProbe
	// claimed has the kernel names of the disks being written, and whether a uevent for each was held back.
	claimed map[string]bool
}

// cachedProbe is the outcome of reading a device. Its verdict is zero while that is yet to be done.
type cachedProbe struct {
	verdict verdict
	// writes is the device's count of writes before the read.
	writes string
	// exclusive means that the device was last found busy, which only an exclusive open can disprove.
	exclusive bool
}

func (m *probeCache) currentEpoch() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.epoch
}

// get returns a copy of the note on a device, and the function that completes it.
// What is completed after a uevent for the disk is dropped.
func (m *probeCache) get(dev *blockDevice) (cachedProbe, func(verdict)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.probes[dev.identity]
	// No uevent follows the kernel's own writes, such as a pool's labels, nor anybody's where there is no udev.
	if n == nil || n.writes != dev.writes && (n.verdict.state == Blank || !dev.udev.known) {
		n = &cachedProbe{writes: dev.writes}
		m.probes[dev.identity] = n
	}
	return *n, func(v verdict) {
		m.mu.Lock()
		defer m.mu.Unlock()
		n.verdict, n.writes = v, dev.writes
	}
}

// put records what a closer look has found, so that the device is not chosen again.
func (m *probeCache) put(dev *blockDevice, v verdict) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
	m.probes[dev.identity] = &cachedProbe{verdict: v, writes: dev.writes}
}

// invalidate outdates the inventory, and the verdicts that can change without a uevent.
func (m *probeCache) invalidate() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
	for id, n := range m.probes {
		if n.verdict.state == Unreadable || n.verdict.busy {
			m.probes[id] = &cachedProbe{exclusive: n.verdict.busy}
		}
	}
}

// expireInventory makes the next scan list the disks again, and keeps every verdict.
func (m *probeCache) expireInventory() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
}

// diskChanged takes note of a uevent for a disk or its partitions, and reports whether to pass it on.
// Creating a pool causes hundreds, and a scan for each would only slow it down.
func (m *probeCache) diskChanged(disk string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, ok := m.claimed[disk]; ok {
		m.claimed[disk] = true
		return false
	}
	m.epoch++
	maps.DeleteFunc(m.probes, func(id identity, _ *cachedProbe) bool { return id.disk == disk })
	return true
}

func (m *probeCache) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
	clear(m.probes)
}

func (m *probeCache) claim(devices []Device) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
	for _, dev := range devices {
		m.claimed[dev.identity.disk] = false
	}
}

func (m *probeCache) isClaimed(disk string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, ok := m.claimed[disk]
	return ok
}

// release ends a claim, and reports whether it held back any uevent.
func (m *probeCache) release() (heldBack bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.epoch++
	for disk, touched := range m.claimed {
		heldBack = heldBack || touched
		maps.DeleteFunc(m.probes, func(id identity, _ *cachedProbe) bool { return id.disk == disk })
	}
	clear(m.claimed)
	return heldBack
}
