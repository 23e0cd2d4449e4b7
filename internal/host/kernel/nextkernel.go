package kernel

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// NextKernelLacksZFS reports whether the newest installed kernel, which a reboot would start, has no ZFS module.
// The release is empty on a host whose kernels are not in the usual places.
func NextKernelLacksZFS() (release string, lacks bool, err error) {
	return nextKernelLacksZFS(hostRoot)
}

func nextKernelLacksZFS(root fs.FS) (release string, lacks bool, err error) {
	dirs, err := fs.ReadDir(root, modulesDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", false, err
	}
	var installed []string
	for _, dir := range dirs {
		if hasImage(root, dir.Name()) {
			installed = append(installed, dir.Name())
		}
	}
	if len(installed) == 0 {
		return "", false, nil
	}
	release = slices.MaxFunc(installed, compareReleases)
	has, err := hasModule(root, release, "zfs")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return release, false, err
	}
	return release, !has, nil
}

// hasImage reports whether a release has a kernel image. A removed kernel, or a package of headers, leaves only a
// directory.
func hasImage(root fs.FS, release string) bool {
	images := []string{
		"boot/vmlinuz-" + release, "boot/vmlinux-" + release, "boot/Image-" + release,
		path.Join(modulesDir, release, "vmlinuz"),
	}
	return slices.ContainsFunc(images, func(image string) bool { return exists(root, image) })
}

var releasePart = regexp.MustCompile(`[0-9]+|[A-Za-z]+`)

// compareReleases orders releases part by part, numbers by their value.
func compareReleases(a, b string) int {
	// The empty last part lets a release outrank its own candidates.
	parts := func(release string) []string { return append(releasePart.FindAllString(release, -1), "") }
	return slices.CompareFunc(parts(a), parts(b), func(x, y string) int {
		if rank(x) == number && rank(y) == number {
			x, y = strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")
			return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
		}
		return cmp.Or(cmp.Compare(rank(x), rank(y)), cmp.Compare(x, y))
	})
}

// The sorts of part, oldest first.
const (
	candidate = iota
	end
	word
	number
)

func rank(part string) int {
	switch {
	case part == "rc":
		return candidate
	case part == "":
		return end
	case part[0] > '9':
		return word
	default:
		return number
	}
}
