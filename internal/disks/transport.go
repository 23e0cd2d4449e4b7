package disks

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// connection is how a disk reaches the node.
type connection struct {
	transport, controller string
	// remote is a LUN that another machine may be using, or one of our own zvols seen from the client's side.
	remote bool
}

var (
	pciAddress     = regexp.MustCompile(`^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`)
	nvmeController = regexp.MustCompile(`^nvme\d+$`)
	scsiHost       = regexp.MustCompile(`^host\d+$`)
	// The parents of iSCSI, Fibre Channel and LIO loopback LUNs.
	remoteParent = regexp.MustCompile(`^(session\d+|rport-[-:\d]+|tcm_loop_\d+)$`)
	localParent  = regexp.MustCompile(`^(usb|ata|end_device-|mmc|virtio)[\d:]+$`)
	transports   = map[string]string{"usb": "usb", "ata": "sata", "end_device-": "sas", "mmc": "mmc", "virtio": "virtio"}
)

func readConnection(root string, a *sysfsDir, name string) connection {
	if strings.HasPrefix(name, "nvme") {
		return readNVMeConnection(root, a)
	}
	parents := strings.TrimPrefix(a.dir, root)
	at := parseConnection(parents)
	// SRP has no parent of its own in the path.
	for parent := range strings.SplitSeq(parents, "/") {
		if scsiHost.MatchString(parent) {
			_, err := os.Lstat(filepath.Join(root, "sys/class/srp_host", parent))
			at.remote = at.remote || err == nil
		}
	}
	return at
}

// parseConnection reads a path under /sys/devices. The parent nearest to the disk counts.
func parseConnection(sysPath string) connection {
	var at connection
	for parent := range strings.SplitSeq(sysPath, "/") {
		if pciAddress.MatchString(parent) {
			at.controller = parent
		} else if m := localParent.FindStringSubmatch(parent); m != nil {
			at.transport = transports[m[1]]
		} else if remoteParent.MatchString(parent) {
			at.remote = true
		}
	}
	return at
}

// readNVMeConnection reads the connection from the disk's controller. With native multipath, the disk's parent is a
// subsystem that links to the controllers.
func readNVMeConnection(root string, a *sysfsDir) connection {
	controller := filepath.Dir(a.dir)
	if !nvmeController.MatchString(filepath.Base(controller)) {
		siblings := a.list("..")
		i := slices.IndexFunc(siblings, nvmeController.MatchString)
		if i < 0 {
			// Only a fabric's disk outlives its last controller.
			return connection{remote: true}
		}
		var err error
		controller, err = filepath.EvalSymlinks(filepath.Join(controller, siblings[i]))
		a.fail(err)
	}
	ca := &sysfsDir{dir: controller}
	remote := slices.Contains([]string{"tcp", "rdma", "fc", "loop"}, ca.text("transport"))
	a.fail(ca.err)
	return connection{transport: "nvme", controller: parseConnection(strings.TrimPrefix(controller, root)).controller, remote: remote}
}
