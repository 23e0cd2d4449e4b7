package disks

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// burstWindow gathers the uevents of one change into one call.
const burstWindow = 250 * time.Millisecond

// Watch keeps the inventory current, and calls changed when it may differ, which includes once at the start.
// It returns nil when ctx ends. A Scanner has one watcher.
func (s *Scanner) Watch(ctx context.Context, changed func()) error {
	socket, err := listenForUevents()
	if err != nil {
		return fmt.Errorf("listen for uevents: %w", err)
	}
	return s.watch(ctx, socket, changed)
}

func listenForUevents() (*os.File, error) {
	// The kernel tells first, and even without udev. udev tells when the links and signatures are in place.
	const kernelGroup, udevGroup = 1, 2
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_KOBJECT_UEVENT)
	if err != nil {
		return nil, err
	}
	// With a smaller buffer an overflow is more likely, and that is handled.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 8<<20)
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: kernelGroup | udevGroup}); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), "uevents"), nil
}

func (s *Scanner) watch(ctx context.Context, socket io.ReadCloser, changed func()) error {
	defer func() { _ = socket.Close() }()
	// Whatever happened before now went unheard.
	s.cache.reset()
	s.notify()
	failed := make(chan error, 1)
	go func() { failed <- s.receive(socket) }()

	var due <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return fmt.Errorf("receive uevents: %w", err)
		case <-s.changes:
			if due == nil {
				due = time.After(burstWindow)
			}
		case <-due:
			due = nil
			changed()
		}
	}
}

func (s *Scanner) receive(socket io.Reader) error {
	message := make([]byte, 64<<10)
	for {
		n, err := socket.Read(message)
		switch {
		case errors.Is(err, unix.ENOBUFS):
			s.cache.reset()
			s.notify()
		case err != nil:
			return err
		default:
			if disk := ueventDisk(message[:n]); disk != "" && s.cache.diskChanged(disk) {
				s.notify()
			}
		}
	}
}

func (s *Scanner) notify() {
	select {
	case s.changes <- struct{}{}:
	default:
	}
}

// ueventDisk returns the kernel name of the whole disk that a uevent is about, or "" for a zvol or no disk at all.
func ueventDisk(message []byte) string {
	// udev's header is binary, and says where the properties start.
	const offsetAt = 16
	if bytes.HasPrefix(message, []byte("libudev\x00")) && len(message) >= offsetAt+4 {
		message = message[min(int64(binary.NativeEndian.Uint32(message[offsetAt:])), int64(len(message))):]
	}
	var subsystem, devicePath, deviceType string
	for property := range strings.SplitSeq(string(message), "\x00") {
		switch key, value, _ := strings.Cut(property, "="); key {
		case "SUBSYSTEM":
			subsystem = value
		case "DEVPATH":
			devicePath = value
		case "DEVTYPE":
			deviceType = value
		}
	}
	if deviceType == "partition" {
		devicePath = path.Dir(devicePath)
	}
	disk := path.Base(devicePath)
	if subsystem != "block" || strings.HasPrefix(disk, "zd") {
		return ""
	}
	return disk
}
