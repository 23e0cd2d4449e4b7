package iscsi

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const (
	coreDir         = "target/core"
	backstorePrefix = "zfs-operator-"
	serialAttribute = "wwn/vpd_unit_serial"
)

// backstore is the object in LIO that holds a zvol open. It is also our mark in configfs: its name comes from
// the owner's, and its alias names the target from before that is made until after it is removed.
type backstore struct {
	dir     string
	enabled bool
	// owner and target are from the alias.
	owner, target string
	serial        string
	device        blockDevice
}

// backstoreDir gives each backstore a parent (an HBA) of its own, because closing a zvol locks the parent.
func backstoreDir(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("%s/iblock_%d/%s%x", coreDir, binary.BigEndian.Uint32(sum[:])>>1, backstorePrefix, sum[:12])
}

// findBackstore returns the owner's backstore, or the place for it.
func (t *tree) findBackstore(owner string) backstore {
	dir := backstoreDir(owner)
	if !t.exists(dir) {
		// targetcli saves our objects with its own, and restores them under other parents and without the alias.
		parents, name := t.list(coreDir), path.Base(dir)
		at := slices.IndexFunc(parents, func(hba string) bool { return t.exists(path.Join(hba, name)) })
		if at < 0 {
			return backstore{dir: dir}
		}
		dir = path.Join(parents[at], name)
	}
	b := t.readBackstore(dir)
	if b.target == "" {
		b.target = t.targetUsing(dir)
	}
	return b
}

func (t *tree) readBackstore(dir string) backstore {
	b := backstore{dir: dir, enabled: t.get(dir, "enable") == "1", device: parseDevice(t.get(dir, "info"))}
	b.serial = strings.TrimPrefix(t.get(dir, serialAttribute), "T10 VPD Unit Serial Number: ")
	owner, target, _ := strings.Cut(t.get(dir, "alias"), " ")
	if strings.HasPrefix(path.Base(dir), backstorePrefix) && validName(target) {
		b.owner, b.target = owner, target
	}
	return b
}

var infoPattern = regexp.MustCompile(`readonly: (\d+)\s+Major: (\d+) Minor: (\d+)`)

// parseDevice reads from a backstore's info which device it holds. That is zero if it holds no block device.
func parseDevice(info string) blockDevice {
	match := infoPattern.FindStringSubmatch(info)
	if match == nil {
		return blockDevice{}
	}
	major, _ := strconv.ParseUint(match[2], 10, 32) // the kernel prints 32 bits at most
	minor, _ := strconv.ParseUint(match[3], 10, 32)
	return blockDevice{deviceNumber{uint32(major), uint32(minor)}, match[1] != "0"}
}

// fits reports whether the backstore can serve the target without being made again.
func (b backstore) fits(want Target, device blockDevice) bool {
	return b.enabled && b.serial == want.Serial && b.device.number == device.number &&
		(want.ReadOnly || !b.device.readOnly) && (b.target == "" || b.target == want.Name)
}

// openBackstore makes a backstore that does not exist yet.
func (t *tree) openBackstore(dir string, want Target, device blockDevice) {
	t.mkdir(path.Dir(dir))
	t.mkdir(dir)
	t.write(dir, "control", "udev_path="+want.Device+",readonly="+digit(device.readOnly))
	t.write(dir, "udev_path", want.Device) // only shown, by targetcli
	t.write(dir, serialAttribute, want.Serial)
	if t.err != nil {
		return
	}
	t.write(dir, "enable", "1")
	if errors.Is(t.err, unix.EBUSY) {
		t.err = nil
		t.removeBackstore(dir)
		t.fail(serve.Refuse(serve.Conflict, "%s is in use on the node, by a mount, LVM, mdraid or another target: "+
			"release it (lsblk shows what holds it)", want.Device))
	}
}

func (t *tree) configureBackstore(dir string, want Target) {
	t.set(dir, "attrib/block_size", "512")
	t.set(dir, "attrib/emulate_tpu", "1") // discard
	t.mark(dir, want.Owner, want.Name)
}

func (t *tree) mark(dir, owner, target string) { t.set(dir, "alias", owner+" "+target) }

func (t *tree) removeBackstore(dir string) {
	t.remove(dir)
	if hba := path.Dir(dir); len(t.list(hba)) == 0 {
		t.remove(hba)
	}
}
