package iscsi

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/csi/node/block"
	"github.com/zfs-operator/zfs-operator/internal/host"
)

// databases are where builds of open-iscsi keep their records, one file each.
var databases = []string{"etc/iscsi", "var/lib/iscsi"}

// HideIface removes an attachment's iface, which only login and logout need. Anybody's discovery binds what it finds to
// every iface that there is. iscsiadm would refuse while there is a session, and take the node records along.
func HideIface(root string, a attach.Access) (err error) {
	for _, database := range databases {
		err = errors.Join(err, host.RemoveFile(filepath.Join(root, database, "ifaces", ifaceName(a))))
	}
	return err
}

// removeNodeRecords removes those of the attachment's own target, and no other.
func removeNodeRecords(root string, a attach.Access) (err error) {
	for _, database := range databases {
		target := filepath.Join(root, database, "nodes", a.Target)
		for _, record := range block.Glob(target, "*", ifaceName(a)) {
			err = errors.Join(err, os.Remove(record))
			// These stay if the host has records of its own for the target.
			_, _ = unix.Rmdir(filepath.Dir(record)), unix.Rmdir(target)
		}
	}
	return err
}
