package disks

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// blankCheck is one device to be proved blank, with the exceptions that apply to it.
type blankCheck struct {
	probeTarget
	want Device
	// resumed tolerates the partition table of an interrupted creation: zpool's, or ours with the prefix slicedFor.
	resumed   bool
	slicedFor string
	// slices are to be cut from the disk. With appending, they join those that it has.
	slices    []Slice
	appending bool
	// read means that the verdict comes from the device's contents.
	read bool
}

// proveBlank gives each check its verdict, from the device itself and never from the cache. A device is Blank only if:
//  1. neither the kernel nor udev knows of a use or of contents (checkMetadata);
//  2. a pool could use it, and it can be told from every other disk (checkUsable);
//  3. it can be opened, with O_EXCL if exclusive is set, and its first and last 4 MiB are erased (checkEdges);
//  4. wipefs finds no signature on it.
//
// For a disk that has only a partition table or slices of ours, readBlank puts other reads in the place of 1 and 3.
// An error means that there are no verdicts. A read that fails is not an error, but the verdict Unreadable.
func (s *Scanner) proveBlank(ctx context.Context, checks []*blankCheck, exclusive bool) error {
	if err := inParallel(checks, func(c *blankCheck) error { return s.readBlank(ctx, c, exclusive) }); err != nil {
		return err
	}
	// One wipefs serves all, and is spared the disks that could make it hang.
	var names []string
	owners := map[string]*blankCheck{}
	for _, c := range checks {
		if c.verdict.state != Blank || c.appending {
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

// readBlank runs steps 1 to 3 of proveBlank on one device.
func (s *Scanner) readBlank(ctx context.Context, c *blankCheck, exclusive bool) (err error) {
	c.verdict = c.disk.checkMetadata(c.dev)
	read := c.disk.edgeCheck(c.dev)
	switch {
	case c.appending && !c.disk.offline:
		// The pool holds the other slices, so the disk cannot be opened exclusively.
		c.verdict, read, exclusive = verdict{}, c.checkRoomForSlices, false
	case c.resumed && c.slicedFor != "" && c.disk.unused():
		c.verdict, read = verdict{}, c.checkInterruptedSlices
	case c.resumed && c.slicedFor == "" && c.disk.looksInterrupted():
		c.verdict, read = verdict{}, c.disk.checkInterruptedZpool
	default:
		// The table may have been wiped since, and then the usual rule holds.
		c.resumed = false
	}
	if c.verdict.state != "" {
		return nil
	}
	if c.verdict = c.disk.checkUsable(c.dev); c.verdict.state != Blank {
		return nil
	}
	c.read = true
	c.verdict, err = s.prober.probe(ctx, c.dev, exclusive, read)
	return err
}

// checkMetadata returns what sysfs and udev show of a device, or the zero verdict if it must be read.
func (d *blockDisk) checkMetadata(dev *blockDevice) verdict {
	if v := dev.checkKernelUse(); v.state != "" {
		return v
	}
	if d.offline {
		return readFailed(errors.New("the kernel has taken the disk offline"))
	}
	whole := dev.partition == 0
	switch {
	case whole && len(d.partitions) > 0:
		return inUse(tableReason(d.udev.table))
	case dev.udev.signature.Type != "":
		return dev.udev.signature.verdict()
	case whole && d.udev.table != "":
		return inUse(tableReason(d.udev.table))
	case dev.identity.size < minSize:
		return inUse(tooSmall)
	}
	return verdict{}
}

// checkKernelUse says how the kernel is using a device, or returns the zero verdict.
func (d *blockDevice) checkKernelUse() verdict {
	switch {
	case d.mountpoint != "":
		return inUse("is mounted at " + d.mountpoint)
	case d.swap:
		return inUse("is in use as swap")
	case d.holder != "" && d.udev.signature.Type != "":
		return inUse(d.udev.signature.verdict().reason + " and is held by " + d.holder)
	case d.holder != "":
		return inUse("is held by " + d.holder)
	}
	return verdict{}
}

// checkUsable returns the verdict on a device on which no data was found: Blank, unless a pool still must not take it.
func (d *blockDisk) checkUsable(dev *blockDevice) verdict {
	switch {
	case d.checkKernelUse().state != "":
		return inUse("is on a disk that " + d.checkKernelUse().reason)
	case d.udev.signature.Type != "":
		return inUse("is on a disk that " + d.udev.signature.verdict().reason)
	case dev.readOnly:
		return inUse("is read-only")
	case d.hostManaged:
		return inUse("is a host-managed zoned disk, which ZFS cannot use")
	case d.duplicate != "":
		return verdict{state: Ambiguous, reason: d.duplicate}
	case !isLoop(d.name) && d.stableID(dev) == "":
		return verdict{state: Ambiguous, reason: noStableName}
	}
	return verdict{state: Blank}
}

// edgeCheck returns checkEdges for the disk or one of its partitions.
func (d *blockDisk) edgeCheck(dev *blockDevice) func(reader) (verdict, error) {
	return func(r reader) (verdict, error) { return r.checkEdges(d.usableSize(dev)) }
}

// checkEdges returns Blank if a device's first and last 4 MiB are erased, and otherwise says what is there.
func (r reader) checkEdges(size int64) (verdict, error) {
	for _, edge := range []struct {
		name string
		from int64
	}{{"first", 0}, {"last", size - edgeSize}} {
		erased, err := r.erased(edge.from, edge.from+edgeSize)
		if err != nil {
			return verdict{}, err
		}
		if erased {
			continue
		}
		if v, err := r.checkZFSLabel(size); err != nil || v.state != "" {
			return v, err
		}
		v := inUse("has unrecognised data in its " + edge.name + " 4 MiB")
		v.contents, err = r.checksum(span{0, size}.edges(edgeSize))
		return v, err
	}
	return verdict{state: Blank}, nil
}

const (
	noStableName = "has no stable name under /dev/disk/by-id (give a virtual disk a serial)"
	tooSmall     = "is smaller than the 64 MiB that ZFS needs"
)

// verdict is a device's state with its reason. The zero value means that nothing is known yet.
type verdict struct {
	state        State
	reason       string
	mayHaveLabel bool
	// busy means that an exclusive open failed. No uevent tells when that ends.
	busy bool
	// contents identifies what a read found.
	contents string
	// label is the outcome of a read for ReadLabels.
	label *Label
}

var heldOpen = verdict{state: InUse, reason: "is held open by another program or by the kernel", busy: true}

func inUse(reason string) verdict { return verdict{state: InUse, reason: reason} }

func readFailed(err error) verdict {
	return verdict{state: Unreadable, reason: "read failed: " + withoutPath(err).Error()}
}

// withoutPath drops the path from an error. A kernel name in a status would change it with each boot.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
