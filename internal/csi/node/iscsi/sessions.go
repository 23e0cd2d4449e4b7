package iscsi

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/csi/node/block"
	"github.com/zfs-operator/zfs-operator/internal/host"
)

// sessions returns the attachment's directories in sysfs. Somebody else's session may have got its initiator name by a discovery.
func (i *Initiator) sessions(a attach.Access) []string {
	var ours []string
	for _, dir := range block.Glob(i.sys, "class/iscsi_session/session*") {
		if block.Attribute(dir, "initiatorname") == attach.InitiatorName(a.ID) && block.Attribute(dir, "targetname") == a.Target {
			ours = append(ours, dir)
		}
	}
	return ours
}

// Link tells the state of the attachment's session.
func (i *Initiator) Link(a attach.Access) block.Link { return block.LinkOf(i.sessions(a), "LOGGED_IN") }

// unit returns the directory of the attachment's SCSI device.
func (i *Initiator) unit(a attach.Access) (string, error) {
	for _, session := range i.sessions(a) {
		if units := block.Glob(session, "device/target*", "*:*:*:"+strconv.Itoa(a.LUN)); len(units) > 0 {
			return units[0], nil
		}
	}
	return "", fmt.Errorf("%w: no session with %s has LUN %d", block.ErrNoDevice, a.Target, a.LUN)
}

// Find returns the attachment's device, once its serial number proves it to be the volume. It does no I/O.
func (i *Initiator) Find(a attach.Access) (block.Device, error) {
	unit, err := i.unit(a)
	if err != nil {
		return block.Device{}, err
	}
	disks := block.Glob(unit, "block/*")
	if len(disks) == 0 {
		return block.Device{}, fmt.Errorf("%w: LUN %d of %s has no disk", block.ErrNoDevice, a.LUN, a.Target)
	}
	page, err := os.ReadFile(filepath.Join(unit, "vpd_pg80"))
	if err != nil {
		return block.Device{}, fmt.Errorf("%w: its serial number cannot be read: %w", block.ErrNoDevice, err)
	}
	if serial := parseSerial(page); serial != a.Serial {
		return block.Device{}, fmt.Errorf("LUN %d of %s is another disk: its serial number is %q, not %q", a.LUN, a.Target, serial, a.Serial)
	}
	return block.Lookup(i.sys, filepath.Base(disks[0]))
}

// parseSerial reads the Unit Serial Number page of a SCSI inquiry.
func parseSerial(page []byte) string {
	const header = 4
	if len(page) < header {
		return ""
	}
	return strings.Trim(string(page[header:min(len(page), header+int(page[3]))]), " \x00")
}

// Rescan makes the kernel read the device's size again.
func (i *Initiator) Rescan(a attach.Access) error {
	unit, err := i.unit(a)
	if err != nil {
		return err
	}
	return host.WriteKernelFile(filepath.Join(unit, "rescan"), "1")
}
