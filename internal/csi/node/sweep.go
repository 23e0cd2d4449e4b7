package node

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/zfs-operator/zfs-operator/internal/csi/node/block"
)

const sweepInterval = 10 * time.Second

// Sweep ends the connections of attachments that no longer exist, until ctx ends.
//
// No call would do that: a pod of a fenced node cannot exit while its I/O is queued, and the kubelet unpublishes only after it has.
// The API server is asked only about volumes that are cut off or not mounted.
func (s *Server) Sweep(ctx context.Context) {
	wait.UntilWithContext(ctx, s.sweep, sweepInterval)
}

func (s *Server) sweep(ctx context.Context) {
	log := logr.FromContextOrDiscard(ctx)
	records, err := s.records.List()
	if err != nil {
		log.Error(err, "Not every staged volume's record can be read")
	}
	mountpoints := make([]string, len(records))
	for i, r := range records {
		mountpoints[i] = r.Mountpoint
	}
	if len(records) == 0 {
		return
	}
	table, err := s.mounter.Table(mountpoints...)
	if err != nil {
		log.Error(err, "The mount table cannot be read")
		return
	}
	for _, r := range records {
		cutOff, mounted := s.link(&r) == block.Down, table.at(r.Mountpoint) != nil
		if mounted && !cutOff || s.requireDetached(ctx, &r) != nil {
			continue
		}
		log := log.WithValues("volume", r.Volume, "attachment", r.Access.ID)
		log.Info("Letting go of an attachment that no longer exists")
		if err := s.letGo(logr.NewContext(ctx, log), &r, cutOff); err != nil {
			log.Error(err, "Letting go failed")
		}
	}
}

func (s *Server) letGo(ctx context.Context, dead *record, cutOff bool) error {
	if cutOff {
		// This does not wait its turn, since a call that has the volume may be stuck on this very connection.
		return s.initiators[dead.Access.Via].Disconnect(ctx, dead.Access)
	}
	// The kubelet may have forgotten a volume that was staged before a reboot.
	return s.exclusively(ctx, dead.Volume, s.patience.tearDown, func(ctx context.Context) error {
		r, err := s.records.Get(dead.Volume)
		if r == nil || r.Access.ID != dead.Access.ID {
			return err
		}
		return s.tearDown(ctx, r)
	})
}
