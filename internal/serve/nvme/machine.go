package nvme

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// machine is all that this package asks of the kernel.
type machine interface {
	serve.Machine
	// Size is a block device's, in bytes.
	Size(device serve.DeviceNumber) (int64, error)
	// Held reports whether a mount or the like has the device to itself.
	Held(device string) (bool, error)
	// Listening reports whether anything has the TCP port, on any address.
	Listening(port uint16) (bool, error)
	// Connected returns a subsystem's hosts, or none if the kernel does not tell.
	Connected(nqn string) []string
}

type linux struct{ serve.Linux }

func (linux) Size(device serve.DeviceNumber) (int64, error) {
	data, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/size", device.Major, device.Minor))
	if err != nil {
		return 0, err
	}
	sectors, err := strconv.ParseInt(strings.TrimSpace(string(data)), 10, 64)
	return sectors * 512, err
}

func (linux) Held(device string) (bool, error) {
	file, err := os.OpenFile(device, os.O_RDONLY|unix.O_EXCL, 0)
	if errors.Is(err, unix.EBUSY) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return false, file.Close()
}

func (linux) Listening(port uint16) (bool, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{Port: int(port)})
	if errors.Is(err, unix.EADDRINUSE) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return false, listener.Close()
}

func (linux) Connected(nqn string) []string {
	dir := os.DirFS(filepath.Join("/sys/kernel/debug/nvmet", nqn))
	files, _ := fs.Glob(dir, "ctrl*/hostnqn") // only a bad pattern fails
	var hosts []string
	for _, file := range files {
		// A controller may be gone by now, and a locked-down kernel keeps debugfs to itself.
		if name, err := fs.ReadFile(dir, file); err == nil {
			hosts = append(hosts, strings.TrimSpace(string(name)))
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}
