package nfs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const (
	// groupCacheDir is the kernel's cache of what mountd says of each user's groups.
	groupCacheDir = "/proc/net/rpc/auth.unix.gid"
	// unusedUID is no client's, and fits the signed number that the kernel reads.
	unusedUID = "2147483646"
	// keptGroupsFor lets the passes of one resync share an answer, which costs two commands.
	keptGroupsFor = time.Minute
)

// ReplacesGroups reports whether the server may ignore the groups that a client sends for this user id. With manage-gids,
// as Debian and Ubuntu set it, mountd gives the groups of its own account for all exports at once, or none if it has no such account.
func (s *Server) ReplacesGroups(ctx context.Context, uid uint32) (bool, error) {
	if _, kept := s.keptGroups.Get(uid); kept {
		return false, nil
	}
	replaces, err := s.probeGroups(ctx, uid)
	if !replaces && err == nil {
		s.keptGroups.Set(uid, nil, keptGroupsFor)
	}
	return replaces, err
}

func (s *Server) probeGroups(ctx context.Context, uid uint32) (bool, error) {
	if account, err := serve.Getent(ctx, s.run, "passwd", fmt.Sprint(uid)); account != nil || err != nil {
		return account != nil, err
	}
	if manages, err := s.managesGIDs(ctx); !manages {
		return false, err
	}
	if err := s.start(ctx); err != nil {
		return false, err
	}
	return s.takesNoGroups()
}

func (s *Server) managesGIDs(ctx context.Context) (bool, error) {
	const notSet = 1
	out, err := s.run.Run(ctx, host.Command{Name: "nfsconf", Args: []string{"--get", "mountd", "manage-gids"}})
	if exit, ok := errors.AsType[*host.ExitError](err); ok && exit.Code == notSet {
		return false, nil
	}
	return slices.Contains([]string{"1", "t", "true", "y", "yes", "on"}, strings.ToLower(strings.TrimSpace(string(out)))), err
}

// takesNoGroups answers the kernel as mountd does for an unknown user, and reports whether that user then has no groups.
// Newer kernels keep the client's instead, and show the entry as void. Only call it if mountd listens: for a while after
// anybody has opened the channel, the kernel holds requests back until it is answered.
func (s *Server) takesNoGroups() (bool, error) {
	dir := filepath.Join(s.root, groupCacheDir)
	// A flush between the two steps drops the entry.
	for range 3 {
		if err := host.WriteKernelFile(filepath.Join(dir, "channel"), fmt.Sprintf("%s %d 0\n", unusedUID, time.Now().Add(time.Minute).Unix())); err != nil {
			return false, err
		}
		content, err := os.ReadFile(filepath.Join(dir, "content"))
		if err != nil || strings.Contains(string(content), unusedUID) {
			return strings.Contains(string(content), "\n"+unusedUID), err
		}
	}
	return false, fmt.Errorf("%s does not keep an entry", groupCacheDir)
}
