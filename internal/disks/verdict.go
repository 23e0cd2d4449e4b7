package disks

import (
	"errors"
	"io/fs"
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

// withoutPath drops the path from an error. A kernel name in a status would change it with each boot.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
