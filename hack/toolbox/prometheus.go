package toolbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// prometheusPrograms come from the distribution, since conda-forge has no promtool.
var prometheusPrograms = []string{"prometheus", "promtool"}

// unpackPrometheus needs no root, and installs nothing: the package would start a server.
// From Debian 13 and Ubuntu 24.04 on, promtool is a package of its own.
const unpackPrometheus = `mkdir partial
apt() { apt-get --quiet --option Dir::State::Lists="$PWD" --option Dir::Cache="$PWD" "$@"; }
apt update || true
apt download prometheus
dpkg-deb --extract prometheus_*.deb .
[ -e usr/bin/promtool ] || { apt download promtool; dpkg-deb --extract promtool_*.deb .; }`

func copyPrometheus(ctx context.Context, dir string) error {
	work, err := os.MkdirTemp("", "zfs-lab-prometheus")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	cmd := exec.CommandContext(ctx, "sh", "-ec", unpackPrometheus)
	cmd.Dir = work
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("unpack the package prometheus: %w: %s", err, out)
	}
	for _, name := range prometheusPrograms {
		err = errors.Join(err, copyProgram(filepath.Join(work, "usr/bin", name), dir))
	}
	return err
}
