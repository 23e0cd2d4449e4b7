package smb

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-logr/logr"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// theirFile is the host's configuration without our include line.
const theirFile = "/run/zfs-operator/smb-host.conf"

// ipcShare is what clients list the shares through.
const ipcShare = "IPC$"

// section is a share that somebody else has made, or their global settings.
type section struct{ name, validUsers, invalidUsers string }

// hostConfig is what Samba made of the host's configuration, when smb.conf had this text.
type hostConfig struct {
	text     []byte
	sections []section
}

// theirSections asks Samba, which follows every include. It runs no command while smb.conf stays the same.
func (s *Server) theirSections(ctx context.Context) ([]section, error) {
	text, err := os.ReadFile(filepath.Join(s.root, mainFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text = append(includeLine.ReplaceAll(text, nil), '\n')
	if bytes.Equal(text, s.theirs.text) {
		return s.theirs.sections, nil
	}
	if _, err := host.WriteFile(filepath.Join(s.root, theirFile), text, 0o600); err != nil {
		return nil, err
	}
	out, err := s.run.Run(ctx, host.Command{Name: "testparm", Args: []string{"--suppress-prompt", theirFile}})
	if exit, ok := errors.AsType[*host.ExitError](err); ok {
		return nil, serve.Refuse(serve.Unavailable, "the node's Samba refuses its configuration (%s): correct %s", exit.Stderr, mainFile)
	} else if err != nil {
		return nil, err
	}
	s.theirs = hostConfig{text, parseSections(string(out))}
	return s.theirs.sections, nil
}

// parseSections reads what testparm prints: the global section, and then of each share what differs from that.
func parseSections(out string) (sections []section) {
	for line := range strings.Lines(out) {
		line = strings.TrimRight(line, "\n")
		if name, ok := strings.CutPrefix(line, "["); ok {
			var next section
			if len(sections) > 0 {
				next = sections[0]
			}
			next.name = strings.TrimSuffix(name, "]")
			sections = append(sections, next)
		} else if len(sections) > 0 {
			switch name, value, _ := strings.Cut(strings.TrimSpace(line), " ="); name {
			case "valid users":
				sections[len(sections)-1].validUsers = strings.TrimSpace(value)
			case "invalid users":
				sections[len(sections)-1].invalidUsers = strings.TrimSpace(value)
			}
		}
	}
	return sections
}

// refusal is whom a section that is not ours is to refuse.
type refusal struct{ section, invalidUsers string }

// refusals returns the text that keeps our users out of the host's shares.
// While the host's configuration cannot be read, the text in our file stays, so that a share can still be withdrawn.
func (s *Server) refusals(ctx context.Context) (string, error) {
	sections, err := s.theirSections(ctx)
	if err == nil {
		return renderRefusals(keepOurUsersOut(sections)), nil
	}
	logr.FromContextOrDiscard(ctx).Info("cannot read the host's own shares", "cause", err.Error())
	text, err := os.ReadFile(filepath.Join(s.root, ownFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	_, saved, _ := strings.Cut(string(text), refusalsHeader)
	return strings.TrimSuffix(saved, trailer), nil
}

// keepOurUsersOut adds the group of the accounts that we made to the invalid users of every share that would admit
// them without naming them. In the global section that covers the shares of the registry, of users, and those yet to come.
func keepOurUsersOut(sections []section) (refusals []refusal) {
	if len(sections) == 0 {
		return nil
	}
	global := sections[0]
	// The global section goes last, since a section that is new to Samba starts as a copy of it.
	for _, s := range append(slices.Clone(sections[1:]), global) {
		if s.validUsers == "" || strings.Contains(s.validUsers, "%") || s == global {
			s.invalidUsers = strings.TrimSpace(s.invalidUsers + " +" + nameForID(groupPrefix, DefaultID))
		}
		if !strings.EqualFold(s.name, ipcShare) {
			refusals = append(refusals, refusal{s.name, s.invalidUsers})
		}
	}
	if at := slices.IndexFunc(sections, func(s section) bool { return strings.EqualFold(s.name, ipcShare) }); at >= 0 {
		global = sections[at]
	}
	return append(refusals, refusal{ipcShare, global.invalidUsers})
}
