package smb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const (
	mainFile = "/etc/samba/smb.conf"
	// ownFile is gone after a reboot, so that Samba cannot serve the empty directory under a dataset that is not mounted yet.
	ownFile = "/run/zfs-operator/smb.conf"
)

var includeLine = regexp.MustCompile(`(?mi)^\s*include\s*=\s*` + regexp.QuoteMeta(ownFile) + `\s*$`)

func (s *Server) has(patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		found, _ := filepath.Glob(filepath.Join(s.root, pattern)) // the patterns are well formed
		return len(found) > 0
	})
}

// Check returns nil if the host can serve SMB, or else a refusal that names the package to install.
func (s *Server) Check(context.Context) error {
	for _, program := range []string{"smbd", "pdbedit", "smbcontrol", "testparm"} {
		if _, err := s.lookPath(program); err != nil {
			return serve.Refuse(serve.Unavailable, "the node has no %s: install the package samba", program)
		}
	}
	// Debian 12 and Ubuntu package the modules apart.
	if s.has("/usr/lib/*/samba") && !s.has("/usr/lib/*/samba/vfs/shadow_copy2.so") {
		return serve.Refuse(serve.Unavailable, "the node's Samba lacks its modules: install the package samba-vfs-modules")
	}
	return nil
}

// CanConfine reports whether Samba can serve a share on some of its addresses only, as it can from 4.18 on.
func (s *Server) CanConfine(ctx context.Context) (bool, error) {
	_, err := s.run.Run(ctx, host.Command{Name: "testparm", Args: []string{"--suppress-prompt", "--parameter-name=server addresses", os.DevNull}})
	if _, refused := errors.AsType[*host.ExitError](err); refused {
		return false, nil
	}
	return err == nil, err
}

// Connected returns the machines that have the share open.
func (s *Server) Connected(ctx context.Context, share Share) (machines []string, _ error) {
	if !s.running() {
		return nil, nil
	}
	out, err := s.run.Run(ctx, host.Command{Name: "smbstatus", Args: []string{"--shares"}})
	// The columns are the share, the process and the machine.
	row := regexp.MustCompile(`(?mi)^` + regexp.QuoteMeta(share.Name) + ` +\d+ +(\S+) +[A-Z][a-z]{2} `)
	for _, m := range row.FindAllStringSubmatch(string(out), -1) {
		machines = append(machines, m[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(machines))), err
}

// link adds our line to the host's configuration. It appends, so that the file keeps its owner, label and links.
func (s *Server) link() error {
	path := filepath.Join(s.root, mainFile)
	text, err := os.ReadFile(path)
	if err == nil && includeLine.Match(text) {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return serve.Refuse(serve.Unavailable, "%v: end that file with the line include = %s", err, ownFile)
	}
	_, err = fmt.Fprintf(file, "\n# The shares of zfs-operator.\n[global]\n\tinclude = %s\n", ownFile)
	s.reloaded = false
	return errors.Join(err, file.Sync(), file.Close())
}

func (s *Server) checkNameIsFree(ctx context.Context, name string) error {
	// A file that smb.conf includes may have changed.
	s.theirs.text = nil
	sections, err := s.theirSections(ctx)
	for _, section := range sections {
		if strings.EqualFold(section.name, name) {
			return serve.Refuse(serve.Conflict, "the node's Samba already has a share %s, which is left alone: choose another in spec.smb.name", section.name)
		}
	}
	return err
}

func (s *Server) running() bool {
	return slices.ContainsFunc([]string{"/run/samba/smbd.pid", "/run/smbd.pid"}, func(pidFile string) bool {
		pid, _ := os.ReadFile(filepath.Join(s.root, pidFile))
		name, _ := os.ReadFile(filepath.Join(s.root, "proc", strings.TrimSpace(string(pid)), "comm"))
		return strings.HasPrefix(string(name), "smbd")
	})
}

// tell sends a message to smbd. One that is not running has no clients, and reads everything when it starts.
func (s *Server) tell(ctx context.Context, message ...string) error {
	if !s.running() {
		return nil
	}
	return s.change(ctx, "smbcontrol", append([]string{"smbd"}, message...)...)
}

func (s *Server) start(ctx context.Context, options ...string) error {
	if s.running() {
		return nil
	}
	service := serve.Service{Unit: "smb.service", Name: "Samba", Daemon: "smbd"}
	if s.has("/usr/lib/systemd/system/smbd.service", "/lib/systemd/system/smbd.service") {
		service.Unit = "smbd.service"
	}
	return service.Start(ctx, s.run, append([]string{"start"}, options...)...)
}

func (s *Server) change(ctx context.Context, name string, args ...string) error {
	_, err := s.run.Run(ctx, host.Command{Name: name, Args: args, Changes: true})
	return err
}
