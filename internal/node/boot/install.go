package boot

import (
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

const (
	unitName = "zfs-operator-boot.service"
	unitDir  = "/etc/systemd/system"
	udevDir  = "/etc/udev"
)

var (
	//go:embed zfs-operator-boot.service
	unit []byte
	//go:embed 59-zfs-operator.rules
	udevRule []byte
	//go:embed owns-zvol.sh
	udevScript []byte
)

// Install gives the host the udev rule for our zvols and, if it has systemd, the boot unit with a copy of this binary.
// If it has them, nothing is written.
func Install(ctx context.Context, run host.Runner) error {
	return errors.Join(installUdevRule(ctx, run), installUnit(ctx, run))
}

func installUdevRule(ctx context.Context, run host.Runner) error {
	if _, err := host.WriteFile(filepath.Join(udevDir, "zfs-operator-owns-zvol"), udevScript, 0o644); err != nil {
		return err
	}
	changed, err := host.WriteFile(filepath.Join(udevDir, "rules.d", "59-zfs-operator.rules"), udevRule, 0o644)
	if changed && err == nil {
		_, err = run.Run(ctx, host.Command{Name: "udevadm", Args: []string{"control", "--reload"}, Changes: true})
	}
	return err
}

func installUnit(ctx context.Context, run host.Runner) error {
	if _, err := os.Stat("/run/systemd/system"); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := host.CopyFile("/proc/self/exe", filepath.Join(StateDir, "bin", "zfs-operator"), 0o755); err != nil {
		return err
	}
	changed, err := host.WriteFile(filepath.Join(unitDir, unitName), unit, 0o644)
	if err != nil {
		return err
	}
	wants := filepath.Join(unitDir, "multi-user.target.wants")
	if _, err := os.Lstat(filepath.Join(wants, unitName)); err == nil && !changed {
		return nil
	}
	if _, err := run.Run(ctx, host.Command{Name: "systemctl", Args: []string{"enable", unitName}, Changes: true}); err != nil {
		return err
	}
	return host.SyncDir(wants)
}
