package disks

import (
	"cmp"
	"crypto/sha256"
	"fmt"
)

// identify returns a text that tells this signature from that of another filesystem, array or pool.
func (s signature) identify() string {
	if s.Type == "" {
		return ""
	}
	return fmt.Sprintf("%q %q %q %q", s.Type, s.uuid, s.memberUUID, s.Label)
}

// hashContents hashes the identifiers of a device, its partitions and their contents, none of which a reboot changes.
func (d *blockDisk) hashContents(dev *blockDevice, verdictOf func(*blockDevice) verdict) string {
	sum := fmt.Appendf(nil, "%q %q %q %q %q", d.identity.serial, d.identity.wwn, d.identity.backingFile, d.udev.table, d.udev.tableUUID)
	for _, each := range d.within(dev) {
		found := cmp.Or(each.udev.signature.identify(), verdictOf(each).contents)
		sum = fmt.Appendf(sum, "\n%v %q %s", each.slice(), each.udev.partitionUUID, found)
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(sum))
}

// Fingerprint identifies the device and what is known to be on it, and changes with either. It survives a reboot.
// Approvals are tied to it.
func (d *Device) Fingerprint() string {
	if d.State == Blank {
		return fmt.Sprintf("%s %d blank", d.ID, d.Size)
	}
	return fmt.Sprintf("%s %d %s", d.ID, d.Size, d.contents)
}
