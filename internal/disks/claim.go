package disks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// RefusedError is a device that turned out not to be blank, or not to be the one chosen, just before its use.
type RefusedError struct {
	Device Device
	Reason string
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("refusing to write to disk %s: %s", e.Device.Name, e.Reason)
}

// Claim runs use under the node's disk lock, once it has proved afresh that the devices, which must come from
// Scan, are still the same and still blank. Otherwise it returns a *RefusedError, and later scans show the reason.
func (s *Scanner) Claim(ctx context.Context, want []Device, use func() error) error {
	if err := s.diskLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.diskLock.Release(1)
	checks, err := s.verify(ctx, want)
	if err != nil {
		s.memory.outdate()
		return err
	}
	for _, c := range checks {
		if c.dev.partition != 0 {
			continue
		}
		lock, err := s.holdPartitionTable(c.dev)
		if err != nil {
			return fmt.Errorf("lock disk %s: %w", c.dev.name, err)
		}
		defer func() { _ = lock.Close() }()
	}
	s.memory.claim(want)
	defer func() {
		if s.memory.release() {
			s.notify()
		}
	}()
	return use()
}

// holdPartitionTable keeps udev from rereading a disk's table after zpool has written it. That would remove the new
// partition for a moment, and zpool create then fails with "no such pool or dataset". udev rereads only under an
// exclusive flock, and makes links under a shared one, which this does not hinder.
func (s *Scanner) holdPartitionTable(dev *blockDevice) (io.Closer, error) {
	device, err := s.prober.open(dev, false)
	if err != nil {
		return nil, err
	}
	for range 20 {
		if err = unix.Flock(int(device.Fd()), unix.LOCK_SH|unix.LOCK_NB); err == nil {
			return device, nil
		}
		settle()
	}
	return nil, errors.Join(fmt.Errorf("another program has locked it: %w", err), device.Close())
}

func (s *Scanner) verify(ctx context.Context, want []Device) ([]*check, error) {
	found, err := readDisks(s.root)
	if err != nil {
		return nil, err
	}
	var checks []*check
	for _, w := range want {
		c, reason := s.locate(found, w)
		if c != nil && slices.ContainsFunc(checks, c.overlaps) {
			reason = "it was chosen twice"
		}
		if reason != "" {
			return nil, &RefusedError{Device: w, Reason: reason}
		}
		checks = append(checks, c)
	}
	if err := s.examine(ctx, checks, true); err != nil {
		return nil, err
	}
	var refused error
	for i, c := range slices.Backward(checks) {
		if c.verdict.state == Blank {
			continue
		}
		refused = &RefusedError{Device: want[i], Reason: c.verdict.reason}
		if c.read && !c.resumed {
			s.memory.correct(c.dev, c.verdict)
			s.notify()
		}
	}
	return checks, refused
}

// locate finds a chosen device in a fresh listing, or says why it cannot be used.
func (s *Scanner) locate(found []blockDisk, want Device) (*check, string) {
	if want.State != Blank {
		return nil, want.Reason + " (only a Blank device can be claimed)"
	}
	target, err := filepath.EvalSymlinks(filepath.Join(s.root, want.Path))
	if err != nil {
		return nil, want.Path + " is gone"
	}
	disk, dev := lookUp(found, want)
	if dev == nil || target != filepath.Join(s.root, "dev", dev.name) {
		return nil, want.Path + " is no longer the device that was chosen"
	}
	return &check{subject: subject{disk: disk, dev: dev}, resumed: want.resumed}, ""
}

func lookUp(found []blockDisk, want Device) (*blockDisk, *blockDevice) {
	for i := range found {
		for _, dev := range found[i].all() {
			if dev.identity == want.identity {
				return &found[i], dev
			}
		}
	}
	return nil, nil
}

// check is a thorough look at a device, which relies on nothing remembered.
type check struct {
	subject
	// resumed tolerates the partition table of an interrupted zpool create.
	resumed bool
	// read means that the verdict comes from the device's contents.
	read bool
}

func (c *check) overlaps(other *check) bool {
	return c.disk == other.disk && (c.dev == other.dev || c.dev.partition == 0 || other.dev.partition == 0)
}

// examine gives each check its verdict.
func (s *Scanner) examine(ctx context.Context, checks []*check, exclusive bool) error {
	if err := inParallel(checks, func(c *check) error { return s.examineEdges(ctx, c, exclusive) }); err != nil {
		return err
	}
	// One wipefs serves all, and is spared the disks that could make it hang.
	var names []string
	owners := map[string]*check{}
	for _, c := range checks {
		if c.verdict.state != Blank {
			continue
		}
		devices := []*blockDevice{c.dev}
		if c.resumed {
			devices = c.disk.all()
		}
		for _, dev := range devices {
			names = append(names, dev.name)
			owners[dev.name] = c
		}
	}
	if len(names) == 0 {
		return nil
	}
	signatures, err := readSignatures(ctx, s.run, names)
	if err != nil {
		return err
	}
	for _, found := range signatures {
		c := owners[filepath.Base(found.Device)]
		if c == nil {
			return fmt.Errorf("wipefs found %s on %q, which it was not asked about", found.Type, found.Device)
		}
		ownTable := c.resumed && filepath.Base(found.Device) == c.disk.name && (found.Type == "gpt" || found.Type == "PMBR")
		if !ownTable && c.verdict.state == Blank {
			c.verdict = found.verdict()
		}
	}
	return nil
}

func (s *Scanner) examineEdges(ctx context.Context, c *check, exclusive bool) (err error) {
	c.verdict = c.disk.evident(c.dev)
	if c.resumed && c.disk.looksInterrupted() {
		c.verdict = verdict{}
	} else {
		// The table may have been wiped since, and then the usual rule holds.
		c.resumed = false
	}
	if c.verdict.state != "" {
		return nil
	}
	if c.verdict = c.disk.ifEmpty(c.dev); c.verdict.state != Blank {
		return nil
	}
	c.read = true
	if c.resumed {
		c.verdict, err = s.prober.probe(ctx, c.dev, exclusive, c.disk.onlyTable)
	} else {
		c.verdict, err = s.prober.edges(ctx, c.disk, c.dev, exclusive)
	}
	return err
}
