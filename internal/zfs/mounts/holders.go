package mounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// Holder says what still uses a dataset that we no longer mount or serve, or returns "".
func Holder(d *zfs.Dataset) (string, error) {
	if d.Volume {
		return deviceHolder(zfs.DevicePath(d.Name))
	}
	return mountHolder(d.Name)
}

var probing sync.Mutex

// InUse reports whether the kernel would refuse to unmount a filesystem now. It does not see users in other mount namespaces.
func InUse(d *zfs.Dataset) bool {
	mounts, _ := mountinfo.GetMounts(mountsOf(d.Name))
	if !slices.ContainsFunc(mounts, func(m *mountinfo.Info) bool { return m.Mountpoint == d.Mountpoint }) {
		return false
	}
	// This only marks an idle mount, for a second such call to remove. Any access takes the mark off.
	probing.Lock()
	defer probing.Unlock()
	err := unix.Unmount(d.Mountpoint, unix.MNT_EXPIRE|unix.UMOUNT_NOFOLLOW)
	_ = unix.Access(d.Mountpoint, unix.F_OK)
	return errors.Is(err, unix.EBUSY)
}

func deviceHolder(device string) (string, error) {
	f, err := os.OpenFile(device, os.O_RDONLY|os.O_EXCL, 0)
	switch {
	case errors.Is(err, unix.EBUSY):
		return device + " is mounted, served, or held by LVM or the like on the node", nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENXIO):
		return "", nil
	case err != nil:
		return "", err
	}
	return "", f.Close()
}

// mountHolder looks into every mount namespace, since an unmount does not reach a private one.
func mountHolder(dataset string) (string, error) {
	processes, err := filepath.Glob("/proc/[0-9]*")
	if err != nil {
		return "", err
	}
	seen := map[string]bool{}
	for _, process := range processes {
		// A process that cannot be read has just ended.
		namespace, err := os.Readlink(process + "/ns/mnt")
		if err != nil || seen[namespace] {
			continue
		}
		mounts, err := readMounts(process, dataset)
		seen[namespace] = err == nil
		if len(mounts) > 0 {
			name, _ := os.ReadFile(process + "/comm")
			return fmt.Sprintf("process %s (%s) has it mounted at %s",
				filepath.Base(process), strings.TrimSpace(string(name)), mounts[0].Mountpoint), nil
		}
	}
	return "", nil
}

func readMounts(process, dataset string) ([]*mountinfo.Info, error) {
	f, err := os.Open(process + "/mountinfo")
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return mountinfo.GetMountsFromReader(f, mountsOf(dataset))
}

// InUseAt returns a place on the host, other than its own mountpoint, where a dataset or its device is mounted, or "".
func InUseAt(dataset, mountpoint string) (string, error) {
	device, err := filepath.EvalSymlinks(zfs.DevicePath(dataset))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
		filesystem := m.FSType == "zfs" && m.Source == dataset && m.Mountpoint != mountpoint && !Inside(m.Mountpoint, ViewsDir)
		// A raw block volume is a bind mount of the device's node.
		zvol := dataset != "" && device != "" && (m.Source == device || m.Source == zfs.DevicePath(dataset) || "/dev"+m.Root == device)
		return !filesystem && !zvol, filesystem || zvol
	})
	if len(mounts) == 0 {
		return "", err
	}
	return mounts[0].Mountpoint, nil
}

// IsMounted reports whether the dataset is seen to be mounted at this moment.
func IsMounted(dataset string) bool {
	mounts, _ := mountinfo.GetMounts(mountsOf(dataset))
	return len(mounts) > 0
}

func mountsOf(dataset string) mountinfo.FilterFunc {
	return func(m *mountinfo.Info) (skip, stop bool) { return m.FSType != "zfs" || m.Source != dataset, false }
}
