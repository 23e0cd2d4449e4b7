package kernel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// Cause says why the ZFS module will not load, in a word that can serve as a condition's reason.
type Cause string

// The causes that LoadZFS tells apart.
const (
	NotInstalled   Cause = "NotInstalled"
	HeadersMissing Cause = "HeadersMissing"
	NotBuilt       Cause = "NotBuilt"
	SecureBoot     Cause = "SecureBoot"
	LoadFailed     Cause = "LoadFailed"
)

// LoadError is a refusal by modprobe. Its message says why, and what to do.
type LoadError struct {
	Cause   Cause
	Message string
}

func (e *LoadError) Error() string { return e.Message }

// LoadZFS loads the ZFS module unless it is loaded. If modprobe ran and failed, the error is a *LoadError.
func LoadZFS(ctx context.Context, run host.Runner) error { return loadZFS(ctx, run, hostRoot) }

func loadZFS(ctx context.Context, run host.Runner, root fs.FS) error {
	if loaded(root, "zfs") {
		return nil
	}
	_, err := run.Run(ctx, host.Command{Name: "modprobe", Args: []string{"zfs"}, Changes: true})
	if err == nil {
		return nil
	}
	var exit *host.ExitError
	if !errors.As(err, &exit) {
		return fmt.Errorf("load the ZFS module: %w", err)
	}
	release, err := runningRelease(root)
	if err != nil {
		return errors.Join(exit, err)
	}
	return diagnose(root, release, exit)
}

// diagnose says why modprobe failed, and what to do.
func diagnose(root fs.FS, release string, exit *host.ExitError) *LoadError {
	says := func(text string) bool { return strings.Contains(exit.Stderr, text) }
	switch {
	case says("Key was rejected by service"), says("Required key not available"),
		says("Operation not permitted") && lockedDown(root):
		return &LoadError{SecureBoot, "Secure Boot rejected the key that signed the ZFS module: enrol it with mokutil --import " +
			"(DKMS keeps it in /var/lib/dkms/mok.pub, Ubuntu in /var/lib/shim-signed/mok/MOK.der) and reboot, or turn Secure Boot off"}
	case !says("Module zfs not found"):
		return &LoadError{LoadFailed, fmt.Sprintf("the ZFS module did not load (%v): dmesg on the node says why", exit)}
	case !hasDKMSSource(root):
		return &LoadError{NotInstalled, fmt.Sprintf("ZFS is not installed for kernel %s: install zfsutils-linux on Ubuntu, "+
			"with zfs-dkms and the kernel's headers on Debian, or OpenZFS's zfs package elsewhere", release)}
	case !exists(root, path.Join(modulesDir, release, "build", "Makefile")):
		return &LoadError{HeadersMissing, fmt.Sprintf("DKMS cannot build ZFS, because the headers of kernel %[1]s are missing: "+
			"install linux-headers-%[1]s (kernel-devel-%[1]s on Red Hat's family), then run dkms autoinstall", release)}
	default:
		return &LoadError{NotBuilt, fmt.Sprintf("DKMS has not built ZFS for kernel %s: run dkms autoinstall; "+
			"if that fails, this kernel may need a newer OpenZFS", release)}
	}
}

func hasDKMSSource(root fs.FS) bool {
	found, _ := fs.Glob(root, "usr/src/zfs-*/dkms.conf") // only a bad pattern is an error
	return len(found) > 0
}

// lockedDown reports whether the kernel takes signed modules only. The mode in force is the one in brackets.
func lockedDown(root fs.FS) bool {
	modes, err := fs.ReadFile(root, "sys/kernel/security/lockdown")
	return err == nil && !strings.Contains(string(modes), "[none]")
}
