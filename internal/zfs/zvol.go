package zfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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
	late := time.After(patience / 2)
	for zvolBehind(DevicePath(zvol)) != zvol {
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w at %s; udev makes that link", ErrNoDevice, DevicePath(zvol))
		case <-late:
			announceUnlinked("/sys/block", "/dev/zvol")
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

// announceUnlinked has udev look again at the zvols that have no link. Opening a zvol fails while ZFS is busy
// with another pool, and udev never retries. It opens none itself, since one of a suspended pool would hang.
func announceUnlinked(sysBlock, links string) {
	linked := map[string]bool{}
	// A link that cannot be read only causes one event too many.
	_ = filepath.WalkDir(links, func(path string, _ fs.DirEntry, _ error) error {
		if device, err := os.Readlink(path); err == nil {
			linked[filepath.Base(device)] = true
		}
		return nil
	})
	devices, _ := filepath.Glob(filepath.Join(sysBlock, "zd*"))
	for _, device := range devices {
		if !linked[filepath.Base(device)] {
			// The caller reports the missing link.
			_ = os.WriteFile(filepath.Join(device, "uevent"), []byte("change"), 0o600)
		}
	}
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
