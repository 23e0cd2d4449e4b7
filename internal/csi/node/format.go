package node

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/zfs-operator/zfs-operator/internal/csi/node/block"
)

// ensureFilesystem returns the filesystem on a zvol, once no node can format that zvol again. fresh tells that it was just made.
func (s *Server) ensureFilesystem(ctx context.Context, r *record, d block.Device) (f block.Filesystem, fresh bool, err error) {
	stage, err := s.cluster.FormatStage(ctx, r.Volume, r.Access.GUID)
	if err != nil {
		return "", false, err
	}
	content, err := s.devices.Probe(ctx, d)
	if err != nil {
		return "", false, fmt.Errorf("%s is neither formatted nor mounted, because probing it failed: %w", r.Volume, err)
	}
	marked := stage != formatted
	if stage == formatBegun && !r.Access.ReadOnly && (content.Unfinished || content.Signature == "") {
		// It holds only what a mkfs has left that was cut short, since no pod gets it before the mark is cleared.
		if err := s.devices.Erase(d); err != nil {
			return "", false, err
		}
		content = block.Content{Blank: true}
	}
	if why := whyUnusable(r, content, marked); why != "" {
		return "", false, status.Errorf(codes.FailedPrecondition, "%s (%s) %s", r.Volume, d.Path(), why)
	}
	f = cmp.Or(block.Filesystem(content.Signature), r.Filesystem, block.Ext4)
	if content.Blank {
		if err := s.cluster.MarkBlank(ctx, r.Volume, r.Access.GUID); err != nil {
			return "", false, err
		}
		if err := s.devices.Format(ctx, d, f); err != nil {
			return "", false, err
		}
	}
	// A filesystem with the mark is from an attempt that ended before this point.
	if marked {
		if err := s.devices.Flush(d); err != nil {
			return "", false, err
		}
		if err := s.cluster.MarkFormatted(ctx, r.Volume, r.Access.GUID); err != nil {
			return "", false, err
		}
	}
	return f, content.Blank, nil
}

// whyUnusable says why a zvol can be neither mounted nor formatted, or returns "".
func whyUnusable(r *record, content block.Content, marked bool) string {
	found := block.Filesystem(content.Signature)
	switch {
	case content.Unfinished, marked && found == "" && !content.Blank:
		return "holds a half-made filesystem or other data that the driver did not write, and is not formatted: if no pod has used it yet, delete the claim and create it anew"
	case found == "" && !marked:
		return "has no recognisable filesystem, and is never formatted because it is not a new, empty volume: " +
			"repair it with fsck, restore a snapshot, or format it yourself"
	case found == "" && (r.Access.ReadOnly || r.Shared):
		return "is empty, and cannot be formatted while it is attached for reading only"
	case found == "":
		return ""
	case !found.Supported():
		return fmt.Sprintf("holds %s, but only ext4 and xfs can be mounted", found)
	case r.Filesystem != "" && found != r.Filesystem:
		return fmt.Sprintf("holds %s, but the fsType is %s", found, r.Filesystem)
	}
	return ""
}
