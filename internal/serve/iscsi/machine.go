package iscsi

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/kernel"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const configfsDir = "/sys/kernel/config"

// machine is all that this package asks of the kernel. Names are relative to the root of configfs.
// No error holds a value that was read or written.
type machine interface {
	exists(name string) bool
	// list returns the directories and links in a directory, without its attributes.
	list(dir string) ([]string, error)
	read(name string) (string, error)
	// readLink returns the name that a link leads to.
	readLink(name string) (string, error)
	write(name, value string) error
	mkdir(name string) error
	link(name, to string) error
	// remove removes a directory or a link.
	remove(name string) error

	device(path string) (blockDevice, error)
	addresses() ([]netip.Addr, error)
	missingModules(names ...string) ([]string, error)
}

// blockDevice is what a path under /dev leads to.
type blockDevice struct {
	number   deviceNumber
	readOnly bool
}

type deviceNumber struct{ major, minor uint32 }

// linux is the real machine.
type linux struct{ configfs string }

func (l linux) path(name string) string { return filepath.Join(l.configfs, name) }

func (l linux) exists(name string) bool {
	_, err := os.Lstat(l.path(name))
	return err == nil
}

func (l linux) list(dir string) ([]string, error) {
	entries, err := os.ReadDir(l.path(dir))
	var names []string
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func (l linux) read(name string) (string, error) {
	data, err := os.ReadFile(l.path(name))
	return strings.TrimSuffix(string(data), "\n"), err
}

func (l linux) readLink(name string) (string, error) {
	to, err := os.Readlink(l.path(name))
	return filepath.Join(filepath.Dir(name), to), err // configfs shows every link as a relative one
}

// write adds no newline, which LIO would keep as part of a password.
func (l linux) write(name, value string) error {
	file, err := os.OpenFile(l.path(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

func (l linux) mkdir(name string) error    { return os.Mkdir(l.path(name), 0o755) }
func (l linux) link(name, to string) error { return os.Symlink(l.path(to), l.path(name)) }
func (l linux) remove(name string) error   { return os.Remove(l.path(name)) }

func (linux) device(path string) (blockDevice, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return blockDevice{}, &fs.PathError{Op: "find the zvol's device", Path: path, Err: err}
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFBLK {
		return blockDevice{}, serve.Refuse(serve.Invalid, "%s is not a block device: remove it, and run udevadm trigger to get the zvol's link", path)
	}
	number := deviceNumber{unix.Major(stat.Rdev), unix.Minor(stat.Rdev)}
	readOnly, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/ro", number.major, number.minor))
	return blockDevice{number, strings.HasPrefix(string(readOnly), "1")}, err
}

func (linux) addresses() ([]netip.Addr, error) {
	networks, err := net.InterfaceAddrs()
	var addrs []netip.Addr
	for _, network := range networks {
		if prefix, err := netip.ParsePrefix(network.String()); err == nil {
			addrs = append(addrs, prefix.Addr())
		}
	}
	return addrs, err
}

func (linux) missingModules(names ...string) ([]string, error) {
	return kernel.MissingModules(names...)
}
