package trash

import (
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// stepTolerance is how far the clock may be set without counting as a jump.
const stepTolerance = time.Minute

// Reading is the wall clock, with what shows whether it has been set.
type Reading struct {
	Now    time.Time `json:"now"`
	BootID string    `json:"bootID"`
	// Booted is Now less the time since boot, so it moves only when the clock is set.
	Booted time.Time `json:"booted"`
}

// ReadClock takes a Reading.
func ReadClock() (Reading, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return Reading{}, err
	}
	var up unix.Timespec
	err = unix.ClockGettime(unix.CLOCK_BOOTTIME, &up)
	now := time.Now().UTC().Round(0)
	return Reading{Now: now, BootID: strings.TrimSpace(string(id)), Booted: now.Add(-time.Duration(up.Nano()))}, err
}

// Hold keeps trash from expiring until the clock has run undisturbed for one whole retention.
// Its zero value is that of a pool that has just been taken up.
type Hold struct {
	Since time.Time `json:"since"`
	Last  Reading   `json:"last"`
	// Jumped says that a jump of the clock began the hold.
	Jumped bool `json:"jumped,omitempty"`
}

// Advance returns the Hold after another reading.
func (h Hold) Advance(r Reading, retention time.Duration) Hold {
	sameBoot := r.BootID == h.Last.BootID
	// Across a reboot a jump looks like time spent switched off, so only one that would skip a whole retention counts.
	gap := r.Now.Sub(h.Last.Now)
	jumped := gap < -stepTolerance || gap > retention
	if sameBoot {
		jumped = r.Booted.Sub(h.Last.Booted).Abs() > stepTolerance
	}
	switch {
	case jumped || h.Since.IsZero():
		return Hold{Since: r.Now, Last: r, Jumped: !h.Since.IsZero()}
	case !sameBoot:
		h.Last = r
	case gap > stepTolerance:
		// Booted stays, so that many small steps add up to a jump.
		h.Last.Now = r.Now
	}
	return h
}

// Until is when trash may expire again.
func (h Hold) Until(retention time.Duration) time.Time { return h.Since.Add(retention) }
