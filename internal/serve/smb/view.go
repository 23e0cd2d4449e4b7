package smb

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/serve"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// root is the directory that Samba serves. Samba crosses every mountpoint, so a share that hides something
// is served from a view: a bind mount of its dataset, with only the children that it shows.
func (s Share) root() string {
	if !s.Hides {
		return s.Path
	}
	return viewDir(s.Owner)
}

func viewDir(owner string) string { return filepath.Join(mounts.ViewsDir, ownerHash(owner)) }

// viewMounts returns the datasets of a share's view by their paths there, outer ones first. What is not mounted is left out.
func (r record) viewMounts(table *serve.MountTable) (binds []bind) {
	if !r.Hides || r.Retired {
		return nil
	}
	for _, c := range append([]Child{{r.Dataset, r.Path}}, r.Children...) {
		if table.Require(c.Dataset, c.Path) == nil {
			binds = append(binds, bind{c, r.root() + strings.TrimPrefix(c.Path, r.Path)})
		} else if c.Path == r.Path {
			return nil
		}
	}
	return binds
}

type bind struct {
	Child
	at string
}

// keepView makes a share's view hold what it should, and nothing else.
func (r record) keepView(table *serve.MountTable) error {
	binds := r.viewMounts(table)
	for _, path := range table.Below(viewDir(r.Owner)) {
		if !slices.ContainsFunc(binds, func(b bind) bool { return b.at == path && table.Require(b.Dataset, path) == nil }) {
			// Lazily, since a client that has just been cut off may still be in it.
			if err := unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
				return &fs.PathError{Op: "unmount", Path: path, Err: err}
			}
		}
	}
	for _, b := range binds {
		if table.Require(b.Dataset, b.at) == nil {
			continue
		}
		if err := os.MkdirAll(r.root(), 0o755); err != nil {
			return err
		}
		if err := mounts.BindAlone(b.Path, b.at); err != nil {
			return err
		}
	}
	return nil
}

// Release takes these datasets out of every view, so that they can be unmounted. The next Serve puts them back.
func (s *Server) Release(ctx context.Context, datasets []string) error {
	for _, r := range s.all() {
		shown := slices.DeleteFunc(slices.Clone(r.Children), func(c Child) bool { return slices.Contains(datasets, c.Dataset) })
		var err error
		switch {
		case !r.Hides:
		case slices.Contains(datasets, r.Dataset):
			err = s.Withdraw(ctx, r.Owner)
		case len(shown) < len(r.Children):
			err = s.inTurn(ctx, func() error {
				delete(s.settled, r.Owner)
				if r, _ = s.get(r.Owner); r.Owner == "" {
					return nil
				}
				r.Children = shown
				if err := s.put(r); err != nil {
					return err
				}
				return s.publish(ctx)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
