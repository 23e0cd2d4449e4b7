package node

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/go-logr/logr"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// nfsGuard keeps this node's pods from reaching, under the node's address, the NFS servers that admit the node.
type nfsGuard struct {
	set func(servers []netip.Addr) error
	mu  sync.Mutex
	// servers are those that the kernel has been told, once known is set.
	servers []netip.Addr
	known   bool
}

// syncNFSGuard makes the guard cover the servers of all staged volumes, and returns the records that could be read.
// They are read under its lock, so that an older list never undoes a newer one.
func (s *Server) syncNFSGuard(ctx context.Context) ([]record, error) {
	g := &s.nfsGuard
	g.mu.Lock()
	defer g.mu.Unlock()
	records, err := s.records.List()
	var servers []netip.Addr
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Not every staged volume's record can be read")
		// The record that cannot be read may need any of them.
		servers = slices.Clone(g.servers)
	}
	for _, r := range records {
		for _, text := range r.Access.Servers {
			if address, err := netip.ParseAddr(text); err == nil && r.Access.Via == v1alpha1.NFS {
				servers = append(servers, address.Unmap())
			}
		}
	}
	slices.SortFunc(servers, netip.Addr.Compare)
	if servers = slices.Compact(servers); g.known && slices.Equal(servers, g.servers) {
		return records, nil
	}
	// A kernel without nftables has no rules to remove.
	if err := g.set(servers); err != nil && len(servers) > 0 {
		return records, fmt.Errorf("pods on node %s can reach the NFS server under the node's address: %w", s.nodeName, err)
	}
	g.servers, g.known = servers, true
	return records, nil
}
