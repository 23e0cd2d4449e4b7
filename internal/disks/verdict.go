package disks

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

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
}

var heldOpen = verdict{state: InUse, reason: "is held open by another program or by the kernel", busy: true}

func inUse(reason string) verdict { return verdict{state: InUse, reason: reason} }

func readFailed(err error) verdict {
	return verdict{state: Unreadable, reason: "read failed: " + withoutPath(err).Error()}
}

// withoutPath keeps a kernel name out of a status, which would then change with each boot.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// checkMetadata is what can be said of a disk or one of its partitions without reading it.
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

// checkKernelUse says how the kernel is using a device, if it is.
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

// checkUsable is the state of a device on which nothing was found.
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
	case !isLoop(d.name) && stableID(dev.links) == "":
		return verdict{state: Ambiguous, reason: noStableName}
	}
	return verdict{state: Blank}
}

// describe builds a disk's entry from a verdict on each of its devices.
func (d *blockDisk) describe(judge func(*blockDevice) verdict) Disk {
	disk := Disk{
		Device: d.describeDevice(&d.blockDevice, judge),
		Serial: d.identity.serial, WWN: d.identity.wwn, Model: d.model, Vendor: d.vendor,
		Transport: d.transport, Controller: d.controller, Bay: bayOf(d.links),
		LogicalSectorSize: d.logicalSector, PhysicalSectorSize: d.physicalSector,
		Rotational: d.rotational, Loop: isLoop(d.name),
	}
	if disk.Serial != "" && d.duplicate == "" {
		disk.Name = disk.Serial
	}
	for i := range d.partitions {
		disk.Partitions = append(disk.Partitions, d.describeDevice(&d.partitions[i], judge))
	}
	if i := d.mainPartition(disk.Partitions); i >= 0 && disk.Reason == tableReason(d.udev.table) {
		disk.Reason += fmt.Sprintf(", and partition %d %s", d.partitions[i].partition, disk.Partitions[i].Reason)
	}
	return disk
}

// mainPartition picks the one that best says what a disk is for, or -1.
func (d *blockDisk) mainPartition(described []Device) int {
	if i := slices.IndexFunc(d.partitions, func(p blockDevice) bool { return p.mountpoint == "/" }); i >= 0 {
		return i
	}
	best := -1
	for i, p := range described {
		if p.State == InUse && p.Size >= minSize && (best < 0 || p.Size > described[best].Size) {
			best = i
		}
	}
	return best
}

func (d *blockDisk) describeDevice(dev *blockDevice, judge func(*blockDevice) verdict) Device {
	v := judge(dev)
	out := Device{
		KernelName: dev.name, ID: "/dev/" + dev.name, Path: "/dev/" + dev.name, Links: dev.links,
		Size: dev.identity.size, State: v.state, Reason: v.reason, Slice: dev.slice(),
		contents: d.hashContents(dev, judge), usedBy: dev.checkKernelUse().reason, neverBlank: d.neverBlank(dev),
		identity: dev.identity, mayHaveLabel: v.mayHaveLabel && dev.identity.size >= minSize,
	}
	if v.busy {
		out.usedBy = v.reason
	}
	if id := stableID(dev.links); id != "" && !isLoop(dev.name) {
		out.ID, out.Path = id, byID+id
	}
	out.Name = out.ID
	return out
}
