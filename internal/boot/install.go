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
)

//go:embed zfs-operator-boot.service
var unit []byte

// Install gives a host with systemd the boot unit and a copy of this binary. If it has them, nothing is written.
func Install(ctx context.Context, run host.Runner) error {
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
