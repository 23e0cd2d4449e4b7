package vmlab

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"regexp"
	"strconv"
)

// Disk is a SCSI disk with 512-byte logical and 4096-byte physical sectors, kept in a sparse file.
type Disk struct {
	Serial string
	// Model defaults to LABDISK.
	Model string
	// Size is in bytes.
	Size int64
	SSD  bool
	// Bay, such as e0s3, gives the disk a fixed SCSI address and that alias in vdev_id.conf.
	Bay string
	// WWN defaults to a hash of node and serial. Set it to give two disks one serial.
	WWN uint64
	// FailReads makes every read an I/O error. Writes succeed.
	FailReads bool
}

// ID returns the disk's name in /dev/disk/by-id, once its WWN is set.
func (d Disk) ID() string { return fmt.Sprintf("wwn-0x%016x", d.WWN) }

// Path returns the disk's path on its node, once its WWN is set.
func (d Disk) Path() string { return "/dev/disk/by-id/" + d.ID() }

// Series returns count copies of first. Their serials are first's with 000, 001 and so on
// appended, and their bays, if first has one, are consecutive.
func Series(first Disk, count int) []Disk {
	var disks []Disk
	for i := range count {
		d := first
		d.Serial = fmt.Sprintf("%s%03d", first.Serial, i)
		if enclosure, slot, ok := parseBay(first.Bay); ok {
			d.Bay = fmt.Sprintf("e%ds%d", enclosure, slot+i)
		}
		disks = append(disks, d)
	}
	return disks
}

var (
	bayPattern    = regexp.MustCompile(`^e(0|[1-9]\d?)s(0|[1-9]\d{0,2})$`)
	serialPattern = regexp.MustCompile(`^[!-~]([ -~]{0,18}[!-~])?$`)
	modelPattern  = regexp.MustCompile(`^[ -~]{1,16}$`)
)

func parseBay(bay string) (enclosure, slot int, ok bool) {
	m := bayPattern.FindStringSubmatch(bay)
	if m == nil {
		return 0, 0, false
	}
	enclosure, _ = strconv.Atoi(m[1])
	slot, _ = strconv.Atoi(m[2])
	return enclosure, slot, slot < scsiTargets
}

func (d Disk) withDefaults(n Node) Disk {
	d.Model = cmp.Or(d.Model, "LABDISK")
	if d.WWN == 0 {
		hash := fnv.New64a()
		_, _ = fmt.Fprintf(hash, "%s/%s", d.Serial, n)
		const naaRegistered = 5 << 60
		d.WWN = naaRegistered | hash.Sum64()&(1<<60-1)
	}
	return d
}

func (d Disk) validate() error {
	_, _, isBay := parseBay(d.Bay)
	switch {
	case !serialPattern.MatchString(d.Serial):
		return fmt.Errorf("serial %q must be 1 to 20 ASCII characters", d.Serial)
	case !modelPattern.MatchString(d.Model):
		return fmt.Errorf("model %q must be 1 to 16 ASCII characters", d.Model)
	case d.Size <= 0 || d.Size%512 != 0:
		return fmt.Errorf("size %d must be a positive multiple of 512 bytes", d.Size)
	case d.Bay != "" && !isBay:
		return fmt.Errorf("bay %q must be between e0s0 and e99s%d", d.Bay, scsiTargets-1)
	}
	return nil
}
