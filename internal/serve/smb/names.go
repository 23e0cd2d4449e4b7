package smb

import (
	"io/fs"
	"path/filepath"
	"strings"
)

// mostNames is how many names are read before a search gives up.
const mostNames = 50_000

// MayHavePrivateNames reports whether a tree has a name with one of the private characters that clients send for those
// which Windows forbids, or is too large to tell. With NativeNames, Samba could not open such a file.
func MayHavePrivateNames(dir string) bool {
	isPrivate := func(r rune) bool { return r >= 0xf001 && r <= 0xf029 }
	left := mostNames
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if left--; err != nil || left < 0 || strings.ContainsFunc(entry.Name(), isPrivate) {
			return fs.ErrInvalid
		}
		if entry.IsDir() && entry.Name() == ".zfs" {
			return fs.SkipDir
		}
		return nil
	}) != nil
}
