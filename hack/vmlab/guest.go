package vmlab

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/zfs-operator/zfs-operator/hack/internal/cache"
	"github.com/zfs-operator/zfs-operator/hack/toolbox"
)

//go:embed guest
var recipe embed.FS

// Prepare installs missing host packages, fetches the tools, and builds the guest image and the sidecars,
// without starting anything. It returns the image's directory, which is cached by the hash of its recipe.
func (l *Lab) Prepare(ctx context.Context) (string, error) {
	guest, err := l.prepareGuest(ctx)
	if err != nil {
		return "", err
	}
	_, err = l.Sidecars(ctx)
	return guest, err
}

func (l *Lab) prepareGuest(ctx context.Context) (string, error) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return "", fmt.Errorf("the lab needs linux/amd64, and this is %s/%s", runtime.GOOS, runtime.GOARCH)
	}
	if err := l.installHostPackages(ctx); err != nil {
		return "", err
	}
	tools, err := toolbox.Fetch(ctx, l.Progress)
	if err != nil {
		return "", err
	}
	inputs := []byte(tools)
	err = fs.WalkDir(recipe, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := recipe.ReadFile(path)
		inputs = fmt.Appendf(inputs, "\x00%s\x00%s", path, content)
		return err
	})
	if err != nil {
		return "", err
	}
	return cache.Entry("guest-"+cache.Key(inputs), func(dir string) error {
		rootfs, err := l.rootfs(ctx)
		if err != nil {
			return err
		}
		l.Progress.Print("making the guest's disk image")
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		return l.runRecipe(ctx, "disk.sh", rootfs, filepath.Join(tools, "kubelet"), dir)
	})
}

func (l *Lab) rootfs(ctx context.Context) (string, error) {
	script, err := recipe.ReadFile("guest/rootfs.sh")
	if err != nil {
		return "", err
	}
	return cache.Entry("rootfs-"+cache.Key(script)+".tar", func(path string) error {
		keyring, err := debianKeyring(ctx)
		if err != nil {
			return err
		}
		l.Progress.Print("building Debian with OpenZFS for the guests; this happens once, and takes about 10 minutes")
		return l.runRecipe(ctx, "rootfs.sh", keyring, path)
	})
}

func (l *Lab) runRecipe(ctx context.Context, script string, args ...string) error {
	dir, err := os.MkdirTemp("", "zfs-lab-recipe")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.CopyFS(dir, recipe); err != nil {
		return err
	}
	// /tmp is often a small tmpfs, or mounted nodev.
	cmd := asRoot(ctx, append([]string{"TMPDIR=/var/tmp", "sh", filepath.Join(dir, "guest", script)}, args...)...)
	cmd.Stdout, cmd.Stderr = l.Progress.Writer(), l.Progress.Writer()
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", script, err)
	}
	return nil
}
