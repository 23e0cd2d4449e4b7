package disks

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	byID   = "/dev/disk/by-id/"
	byVdev = "/dev/disk/by-vdev/"
)

// readLinks returns the links in /dev/disk/by-*, sorted, for each kernel name.
func readLinks(root string) (map[string][]string, error) {
	links := map[string][]string{}
	// udev removes links, and directories that become empty, at any time.
	kinds, err := os.ReadDir(filepath.Join(root, "dev/disk"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, kind := range kinds {
		if !kind.IsDir() {
			continue
		}
		dir := "/dev/disk/" + kind.Name()
		entries, err := os.ReadDir(filepath.Join(root, dir))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Type() != fs.ModeSymlink || strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			link := dir + "/" + entry.Name()
			target, err := os.Readlink(filepath.Join(root, link))
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return nil, err
			}
			name := filepath.Base(target)
			links[name] = append(links[name], link)
		}
	}
	return links, nil
}

// idPrefixes puts first the names that depend least on the adapter and on the version of udev.
var idPrefixes = []string{"wwn-", "nvme-eui.", "ata-", "scsi-3", "scsi-S", ""}

// stableID picks one of a device's names under /dev/disk/by-id, if it has any.
func stableID(links []string) string {
	for _, prefix := range idPrefixes {
		for _, link := range links {
			// LVM's name for a device goes when its contents do.
			if id, ok := strings.CutPrefix(link, byID); ok && strings.HasPrefix(id, prefix) && !strings.HasPrefix(id, "lvm-pv-uuid-") {
				return id
			}
		}
	}
	return ""
}

func bayOf(links []string) string {
	for _, link := range links {
		if bay, ok := strings.CutPrefix(link, byVdev); ok {
			return bay
		}
	}
	return ""
}
