package zfs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ErrNoDevice means that udev has not made a zvol's link.
var ErrNoDevice = errors.New("the zvol's device has not appeared")

// blkZName is the ioctl by which a zvol's device tells its dataset.
const blkZName = 0x8100127d

// DevicePath is the link that udev makes for a zvol.
func DevicePath(zvol string) string { return "/dev/zvol/" + strings.ReplaceAll(zvol, " ", "+") }

// WaitForDevice waits until the zvol's link leads to that very zvol. After a rename it can briefly lead to another.
func WaitForDevice(ctx context.Context, zvol string, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for zvolBehind(DevicePath(zvol)) != zvol {
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w at %s; udev makes that link", ErrNoDevice, DevicePath(zvol))
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

func zvolBehind(device string) string {
	fd, err := unix.Open(device, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	var name [MaxNameLength + 1]byte
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), blkZName, uintptr(unsafe.Pointer(&name))); errno != 0 {
		return ""
	}
	return unix.ByteSliceToString(name[:])
}
