package smb

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Version is a snapshot that clients see among a share's Previous Versions.
type Version struct {
	// Snapshot is the part of its name after the @.
	Snapshot string
	Taken    time.Time
}

// versionsDir holds a link to each snapshot, named by its time. Samba finds snapshots only by names of one such format,
// and this way it finds them whoever took them.
func versionsDir(owner string) string { return filepath.Dir(ownFile) + "/versions/" + ownerHash(owner) }

func ownerHash(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("%x", sum[:8])
}

// SetVersions makes these the share's Previous Versions. Of those that were taken within one second, the last counts.
func (s *Server) SetVersions(share Share, versions []Version) error {
	dir := filepath.Join(s.root, versionsDir(share.Owner))
	wanted := map[string]string{}
	for _, v := range versions {
		wanted[v.Taken.UTC().Format("@GMT-2006.01.02-15.04.05")] = filepath.Join(share.Path, ".zfs/snapshot", v.Snapshot)
	}
	links, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		// The share is not served yet.
		return nil
	}
	for _, link := range links {
		path := filepath.Join(dir, link.Name())
		if target, _ := os.Readlink(path); target == wanted[link.Name()] {
			delete(wanted, link.Name())
		} else {
			err = errors.Join(err, os.Remove(path))
		}
	}
	for name, target := range wanted {
		err = errors.Join(err, os.Symlink(target, filepath.Join(dir, name)))
	}
	return err
}
