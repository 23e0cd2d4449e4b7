package nfs

import (
	"context"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// Release empties the kernel's cache of exports, which keeps a filesystem busy long after its last client has left.
// Clients do not notice: the cache fills again as they go on.
func (s *Server) Release(ctx context.Context) error {
	if !s.running() {
		return nil
	}
	_, err := s.run.Run(ctx, host.Command{Name: "exportfs", Args: []string{"-f"}, Changes: true})
	return err
}
