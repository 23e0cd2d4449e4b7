package smb

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-logr/logr"

	"github.com/zfs-operator/zfs-operator/internal/serve"
	"github.com/zfs-operator/zfs-operator/internal/zfs/mounts"
)

// The SELinux contexts that the policies of Red Hat and Debian let Samba use.
const (
	shareLabel  = "system_u:object_r:samba_share_t:s0"
	configLabel = "system_u:object_r:samba_etc_t:s0"
	// Samba may pass through directories with these two.
	parentLabel  = "system_u:object_r:mnt_t:s0"
	runtimeLabel = "system_u:object_r:var_run_t:s0"
)

// isUnlabelled reports whether a context is one that nobody has chosen for a file.
func isUnlabelled(label string) bool {
	return label == "" || slices.ContainsFunc([]string{":unlabeled_t:", ":file_t:", ":default_t:", ":mnt_t:"}, func(t string) bool { return strings.Contains(label, t) })
}

// labelShare lets Samba reach and use a share's files under SELinux, and leaves alone those that somebody has labelled.
// A failure withholds nothing, since a boolean of the policy may admit Samba anyway. The first run can take long.
func (s *Server) labelShare(ctx context.Context, share Share) {
	if !mounts.HasSELinux() {
		return
	}
	file := serve.MountsFile(s.root)
	table, err := file.Read()
	for _, c := range append([]Child{{share.Dataset, share.Path}}, share.Children...) {
		if table.Require(c.Dataset, c.Path) != nil {
			continue
		}
		err = errors.Join(err, mounts.LabelTree(filepath.Join(s.root, c.Path), shareLabel, isUnlabelled))
		for dir := filepath.Dir(c.Path); dir != "/"; dir = filepath.Dir(dir) {
			err = errors.Join(err, mounts.Label(filepath.Join(s.root, dir), parentLabel, isUnlabelled))
		}
	}
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "SELinux may keep Samba from some files", "share", share.Name)
	}
}

// labelOwnFiles lets Samba read our include file, the links to Previous Versions, and the way to the views.
func (s *Server) labelOwnFiles(ctx context.Context) {
	dir := filepath.Dir(ownFile)
	for path, label := range map[string]string{dir: runtimeLabel, mounts.ViewsDir: runtimeLabel, ownFile: configLabel, filepath.Dir(versionsDir("")): shareLabel} {
		set := mounts.Label
		if label == shareLabel {
			set = mounts.LabelTree
		}
		if err := set(filepath.Join(s.root, path), label, func(old string) bool { return old != label }); err != nil && !errors.Is(err, fs.ErrNotExist) {
			logr.FromContextOrDiscard(ctx).Error(err, "SELinux may keep Samba from the agent's files")
		}
	}
}
