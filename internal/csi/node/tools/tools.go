// Package tools finds the programs and kernel modules that a node needs, and says what to install when one is missing.
package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

var packages = map[string]string{
	"blkid":      "util-linux",
	"iscsiadm":   "open-iscsi (iscsi-initiator-utils on Red Hat's family)",
	"mkfs.ext4":  "e2fsprogs",
	"mkfs.xfs":   "xfsprogs",
	"modprobe":   "kmod",
	"mount":      "mount (util-linux on Red Hat's family)",
	"mount.nfs":  "nfs-common (nfs-utils on Red Hat's family)",
	"resize2fs":  "e2fsprogs",
	"sync":       "coreutils",
	"umount":     "mount (util-linux on Red Hat's family)",
	"xfs_growfs": "xfsprogs",
}

type missingError struct{ program string }

func (e missingError) Error() string {
	return fmt.Sprintf("the node has no %s: install the package %s", e.program, packages[e.program])
}

func (missingError) Unwrap() error { return exec.ErrNotFound }

// Run runs a command. The error for a missing program names its package, and is an exec.ErrNotFound.
func Run(ctx context.Context, run host.Runner, c host.Command) ([]byte, error) {
	out, err := run.Run(ctx, c)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, missingError{c.Name}
	}
	return out, err
}

// Require checks for a program that another one will start.
func Require(program string) error {
	if _, err := exec.LookPath(program); err != nil {
		return missingError{program}
	}
	return nil
}

// ExitCode returns the code of a command that ran and failed, or else 0.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*host.ExitError](err); ok {
		return exit.Code
	}
	return 0
}

// LoadModule loads a kernel module, unless the sysfs mounted at sys shows it.
func LoadModule(ctx context.Context, run host.Runner, sys, name string) error {
	if _, err := os.Stat(filepath.Join(sys, "module", name)); err == nil {
		return nil
	}
	_, err := Run(ctx, run, host.Command{Name: "modprobe", Args: []string{name}, Changes: true})
	if ExitCode(err) != 0 {
		return fmt.Errorf("%w; install the kernel's remaining modules (linux-modules-extra on Ubuntu)", err)
	}
	return err
}
