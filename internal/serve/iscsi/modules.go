package iscsi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

var modules = []string{"target_core_mod", "target_core_iblock", "iscsi_target_mod"}

// Check returns nil if the host can serve iSCSI, or else a refusal that names the package to install. It loads no module.
func (s *Server) Check(ctx context.Context) error {
	if s.m.exists(fabricDir) {
		return nil
	}
	missing, err := s.m.missingModules(modules...)
	if errors.Is(err, fs.ErrNotExist) {
		return s.modprobe(ctx, host.Command{Args: []string{"--dry-run"}})
	}
	if len(missing) > 0 {
		return noModules("it lacks " + strings.Join(missing, ", "))
	}
	return err
}

// start loads LIO and its iSCSI fabric, unless they are there.
func (s *Server) start(ctx context.Context) error {
	// No owner's name has a space, so this turn is none of theirs.
	return s.turns.Do(ctx, "the kernel's modules", func() error {
		if s.m.exists(fabricDir) {
			return nil
		}
		if err := s.modprobe(ctx, host.Command{Changes: true}); err != nil {
			return err
		}
		if !s.m.exists(coreDir) {
			_, err := s.run.Run(ctx, host.Command{Name: "mount", Args: []string{"-t", "configfs", "configfs", configfsDir}, Changes: true})
			// systemd mounts it too when the module appears, and may have been quicker.
			if err != nil && !s.m.exists(coreDir) {
				return fmt.Errorf("mount configfs: %w", err)
			}
		}
		t := newTree(ctx, s.m)
		t.mkdir(fabricDir)
		return t.err
	})
}

func (s *Server) modprobe(ctx context.Context, c host.Command) error {
	c.Name, c.Args = "modprobe", slices.Concat(c.Args, []string{"--all"}, modules)
	_, err := s.run.Run(ctx, c)
	var exit *host.ExitError
	if errors.As(err, &exit) {
		return noModules(exit.Stderr)
	}
	return err
}

func noModules(why string) error {
	return serve.Refuse(serve.Unavailable, "the node's kernel cannot be an iSCSI target (%s): install its remaining modules "+
		"(linux-modules-extra-$(uname -r) on Ubuntu, kernel-modules on Red Hat's family), or boot the distribution's standard kernel", why)
}
