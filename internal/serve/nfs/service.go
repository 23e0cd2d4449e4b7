package nfs

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

var service = serve.Service{Unit: "nfs-server.service", Name: "the NFS server", Daemon: "the NFS server"}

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
		if err := service.Start(ctx, s.run, verb); err != nil {
			return err
		}
	}
	if !s.running() {
		return serve.Refuse(serve.Unavailable, "%s started no threads: check threads under [nfsd] in /etc/nfs.conf", service.Unit)
	}
	return nil
}
