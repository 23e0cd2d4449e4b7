package nfs

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const (
	// spareThreads is as many as one client's session can have stuck.
	spareThreads = 64
	maxThreads   = 1024
)

// Sideline keeps the exports of a dataset that is out of reach from holding up the others, until the next Serve.
//
// Its clients would wait for it, and a Linux client that waits for one export stalls on all of that server. So if one
// of them is admitted to an export that works, they are refused instead. Otherwise they go on waiting, and lose nothing.
func (s *Server) Sideline(ctx context.Context, owner string) error {
	return s.changeEach(ctx, owner, func(foreign foreignExports, e Export) error {
		mounts, err := s.mounts.Read()
		if err != nil {
			return err
		}
		// What is mounted and yet out of reach is in a suspended pool.
		suspended := mounts.Require(e.Dataset, e.Path) == nil
		working := slices.DeleteFunc(s.records.inForce(every), func(other Export) bool {
			return len(other.Clients) == 0 || mounts.Require(other.Dataset, other.Path) != nil || (suspended && zfs.PoolOf(other.Dataset) == zfs.PoolOf(e.Dataset))
		})
		if slices.ContainsFunc(working, e.sharesAClientWith) {
			s.records.sideline(e.Owner, true)
			err = s.apply(ctx, foreign, e.Owner)
		}
		if suspended && len(working) > 0 {
			err = errors.Join(err, s.replaceStuckThreads())
		}
		return err
	})
}

func (e Export) sharesAClientWith(other Export) bool {
	return slices.ContainsFunc(e.Clients, func(a Client) bool {
		return slices.ContainsFunc(other.Clients, func(b Client) bool { return a.Network.Overlaps(b.Network) })
	})
}

// replaceStuckThreads starts more of the server's threads once half of them wait for a suspended pool.
func (s *Server) replaceStuckThreads() error {
	stats, err := filepath.Glob(filepath.Join(s.root, "proc/[0-9]*/stat"))
	var threads, stuck int
	for _, name := range stats {
		// A process that cannot be read has just ended.
		if stat, _ := os.ReadFile(name); bytes.Contains(stat, []byte(" (nfsd) ")) {
			if threads++; bytes.Contains(stat, []byte(" (nfsd) D ")) {
				stuck++
			}
		}
	}
	if stuck == 0 || 2*stuck < threads || threads >= maxThreads {
		return err
	}
	return s.control(threadsFile, strconv.Itoa(threads+spareThreads))
}
