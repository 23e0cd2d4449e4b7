package zfs

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// RewriteSince is the first release with zfs rewrite.
const RewriteSince = "2.3.4"

var beforeRewritePattern = regexp.MustCompile(`^2\.3\.[0-3](\D|$)`)

// HasRewrite reports whether both the commands and the module have zfs rewrite.
func (v Versions) HasRewrite() bool {
	return v.Series() >= V23 && !beforeRewritePattern.MatchString(string(v.Userland)) && !beforeRewritePattern.MatchString(string(v.Module))
}

// Footprint is the space of a filesystem's present files.
type Footprint struct {
	Referenced int64
	// Shared is the part that a snapshot or an origin has too, and so keeps when it is rewritten.
	Shared    int64
	Available int64
	ReadOnly  bool
}

// ReadFootprint reads a filesystem's Footprint.
func (c *Client) ReadFootprint(ctx context.Context, name string) (Footprint, error) {
	out, err := c.onPool(ctx, PoolOf(name), read("zfs", "get", "-Hp", "-o", "value", "referenced,written,available,readonly", name))
	if err != nil {
		return Footprint{}, err
	}
	var (
		f        Footprint
		written  int64
		readOnly string
	)
	if _, err := fmt.Sscan(out, &f.Referenced, &written, &f.Available, &readOnly); err != nil {
		return f, fmt.Errorf("zfs get: unexpected output for %s: %.80q", name, out)
	}
	f.Shared, f.ReadOnly = max(f.Referenced-written, 0), readOnly == "on"
	return f, nil
}

// Rewrite is a request to write files anew, unchanged.
type Rewrite struct {
	// Paths are absolute.
	Paths []string
	// Offset and Length, if set, limit it to a range of each file.
	Offset, Length int64
	// Physical keeps the blocks out of incremental sends. It needs the feature physical_rewrite.
	Physical bool
}

// everyFileFails are the causes that are not one file's own.
var everyFileFails = []string{"No space left", "Disk quota exceeded", "Read-only file system", "Inappropriate ioctl", "Invalid argument"}

// Rewrite returns how many of the files it had to leave, as one that is gone or immutable, and the cause.
func (c *Client) Rewrite(ctx context.Context, pool string, r Rewrite) (skipped int, cause string, err error) {
	args := []string{"rewrite", "-v"}
	if r.Physical {
		args = append(args, "-P")
	}
	if r.Length > 0 {
		args = append(args, "-o", strconv.FormatInt(r.Offset, 10), "-l", strconv.FormatInt(r.Length, 10))
	}
	// It changes no data, so it may be cut short, and its file names need not be logged.
	out, err := c.onPool(ctx, pool, slow(read("zfs", slices.Concat(args, r.Paths)...)))
	exit, exited := errors.AsType[*host.ExitError](err)
	if !exited || !strings.HasPrefix(exit.Stderr, "failed to ") ||
		slices.ContainsFunc(everyFileFails, func(text string) bool { return strings.Contains(exit.Stderr, ": "+text) }) {
		return 0, "", err
	}
	cause, _, _ = strings.Cut(exit.Stderr, " failed to ")
	return max(len(r.Paths)-strings.Count(out, "\n"), 1), cause, nil
}
