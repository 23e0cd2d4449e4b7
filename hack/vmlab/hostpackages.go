package vmlab

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/hack/internal/cache"
)

var hostPackages = []string{
	"ca-certificates", "curl", "debian-archive-keyring", "e2fsprogs", "iproute2", "mmdebstrap",
	"openssh-client", "qemu-system-x86", "qemu-utils", "socat", "xz-utils",
}

func (l *Lab) installHostPackages(ctx context.Context) error {
	if _, err := exec.LookPath("dpkg-query"); err != nil {
		return fmt.Errorf("the lab needs a Debian or Ubuntu host: %w", err)
	}
	missing := slices.DeleteFunc(slices.Clone(hostPackages), func(name string) bool {
		return packageField(ctx, name, "db:Status-Status") == "installed"
	})
	if len(missing) == 0 {
		return nil
	}
	l.Progress.Printf("installing %s", strings.Join(missing, " "))
	// One unreachable third-party source fails the update, and need not stop the install.
	if err := run(asRoot(ctx, "apt-get", "update")); err != nil {
		l.Progress.Print(err)
	}
	return run(asRoot(ctx, append([]string{"DEBIAN_FRONTEND=noninteractive", "apt-get", "install",
		"--yes", "--no-install-recommends", "--option=DPkg::Lock::Timeout=600"}, missing...)...))
}

func packageField(ctx context.Context, name, field string) string {
	out, _ := exec.CommandContext(ctx, "dpkg-query", "--show", "--showformat=${"+field+"}", name).Output()
	return string(out)
}

// debianKeyring returns keys that verify the guests' release. Those of Ubuntu 22.04 are too old.
func debianKeyring(ctx context.Context) (string, error) {
	const keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
	version := packageField(ctx, "debian-archive-keyring", "Version")
	if exec.CommandContext(ctx, "dpkg", "--compare-versions", version, "ge", "2023.3").Run() == nil {
		return keyring, nil
	}
	dir, err := cache.Entry("keyring-"+keyringSHA256[:16], func(dir string) error {
		return run(exec.CommandContext(ctx, "sh", "-ec", `mkdir "$1"; cd "$1"
curl -fsSL -o keyring.deb "$2"
echo "$3  keyring.deb" | sha256sum --check --quiet >&2
dpkg-deb --extract keyring.deb .`, "sh", dir, keyringURL, keyringSHA256))
	})
	return filepath.Join(dir, keyring), err
}

const (
	keyringURL    = "http://deb.debian.org/debian/pool/main/d/debian-archive-keyring/debian-archive-keyring_2025.1_all.deb"
	keyringSHA256 = "9ea7778e443144ca490668737a8ab22dd3e748bb99e805e22ec055abeb3c7fac"
)
