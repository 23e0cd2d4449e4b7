package disks

import (
	"cmp"
	"crypto/sha256"
	"fmt"
)

// identify tells this signature from that of another filesystem, array or pool.
func (s signature) identify() string {
	if s.Type == "" {
		return ""
	}
	return fmt.Sprintf("%q %q %q %q", s.Type, s.uuid, s.memberUUID, s.Label)
}

// hashContents sums up a device and its partitions by nothing that a reboot changes.
func (d *blockDisk) hashContents(dev *blockDevice, judge func(*blockDevice) verdict) string {
	sum := fmt.Appendf(nil, "%q %q %q %q %q", d.identity.serial, d.identity.wwn, d.identity.backingFile, d.udev.table, d.udev.tableUUID)
	for _, each := range d.all() {
		if each == dev || dev.partition == 0 {
			found := cmp.Or(each.udev.signature.identify(), judge(each).contents)
			sum = fmt.Appendf(sum, "\n%v %q %s", each.slice(), each.udev.partitionUUID, found)
		}
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(sum))
}
