package nfs

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const unit = "nfs-server.service"

// Check returns nil if the host can serve NFS, or else a refusal that names the package to install.
func (s *Server) Check(context.Context) error {
	if _, err := s.lookPath("exportfs"); err != nil {
		return serve.Refuse(serve.Unavailable,
			"the node has no NFS server: install nfs-kernel-server on Debian, Ubuntu and SUSE, or nfs-utils elsewhere")
	}
	return nil
}

func (s *Server) running() bool {
	threads, err := os.ReadFile(filepath.Join(s.root, threadsFile))
	return err == nil && strings.TrimSpace(string(threads)) != "0"
}

func (s *Server) start(ctx context.Context) error {
	// The unit stays active when its threads are stopped by hand, and then only a restart helps.
	for _, verb := range []string{"start", "restart"} {
		if s.running() {
			return nil
		}
		if err := s.systemctl(ctx, verb); err != nil {
			return err
		}
	}
	if !s.running() {
		return serve.Refuse(serve.Unavailable, "%s started no threads: check threads under [nfsd] in /etc/nfs.conf", unit)
	}
	return nil
}

func (s *Server) systemctl(ctx context.Context, args ...string) error {
	_, err := s.run.Run(ctx, host.Command{Name: "systemctl", Args: append(args, unit), Changes: true})
	var exit *host.ExitError
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return serve.Refuse(serve.Unavailable, "the NFS server is not running, and the node has no systemd: start it with the node's init system")
	case errors.As(err, &exit):
		return serve.Refuse(serve.Unavailable, "the NFS server does not start (%v): journalctl -u %s on the node says why", exit, unit)
	}
	return err
}
