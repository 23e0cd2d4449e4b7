// Package kernel loads the ZFS module, and reports on the host's kernels and their modules.
package kernel

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
)

// hostRoot is what every function reads from. Paths below it have no leading slash.
var hostRoot = os.DirFS("/")

const modulesDir = "lib/modules"

// MissingModules returns those of the named modules that the running kernel neither has nor could load.
// It runs no command. The error wraps fs.ErrNotExist on a host that keeps its modules in an unusual place.
func MissingModules(names ...string) ([]string, error) { return missingModules(hostRoot, names) }

func missingModules(root fs.FS, names []string) ([]string, error) {
	var missing []string
	for _, name := range names {
		if loaded(root, name) {
			continue
		}
		release, err := runningRelease(root)
		if err != nil {
			return nil, err
		}
		has, err := hasModule(root, release, name)
		if err != nil {
			return nil, err
		}
		if !has {
			missing = append(missing, name)
		}
	}
	return missing, nil
}

func loaded(root fs.FS, name string) bool { return exists(root, path.Join("sys/module", name)) }

func runningRelease(root fs.FS) (string, error) {
	data, err := fs.ReadFile(root, "proc/sys/kernel/osrelease")
	return strings.TrimSpace(string(data)), err
}

// hasModule reports whether a kernel has a module. It asks depmod's index, because modprobe finds nothing that is not
// in it.
func hasModule(root fs.FS, release, name string) (bool, error) {
	dir := path.Join(modulesDir, release)
	index, err := fs.ReadFile(root, path.Join(dir, "modules.dep"))
	if err != nil {
		return false, err
	}
	if file := findModule(string(index), name); file != "" && exists(root, path.Join(dir, file)) {
		return true, nil
	}
	builtin, err := fs.ReadFile(root, path.Join(dir, "modules.builtin"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return findModule(string(builtin), name) != "", nil
}

// findModule returns the module's file as modules.dep or modules.builtin lists it, or "".
func findModule(index, name string) string {
	for line := range strings.Lines(index) {
		file, _, _ := strings.Cut(strings.TrimSpace(line), ":")
		base, _, isModule := strings.Cut(path.Base(file), ".ko")
		if isModule && strings.ReplaceAll(base, "-", "_") == name {
			return file
		}
	}
	return ""
}

func exists(root fs.FS, name string) bool {
	_, err := fs.Stat(root, name)
	return err == nil
}
