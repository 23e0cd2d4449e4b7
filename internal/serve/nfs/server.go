// Package nfs makes the kernel's NFS server export datasets, through a file of our own in /etc/exports.d.
package nfs

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const (
	exportsDir  = "/etc/exports.d"
	ownFile     = exportsDir + "/zfs-operator.exports"
	etabFile    = "/var/lib/nfs/etab"
	mountsFile  = "/proc/self/mountinfo"
	threadsFile = "/proc/fs/nfsd/threads"
)

// Server keeps the host's NFS exports. It is safe for concurrent use, and a process needs exactly one.
type Server struct {
	run      host.Runner
	root     string
	lookPath func(program string) (string, error)
	records  records

	// All exports share one file and one etab, so one turn guards the fields below.
	turns   serve.Turns
	own     parsedFile[string]
	etab    parsedFile[table]
	mounts  parsedFile[serve.MountTable]
	foreign foreignFiles
}

// New returns a Server that saves its exports in the directory nfs under stateDir.
func New(run host.Runner, stateDir string) *Server { return newAt("/", run, stateDir) }

func newAt(root string, run host.Runner, stateDir string) *Server {
	own := filepath.Join(root, ownFile)
	return &Server{
		run:      run,
		root:     root,
		lookPath: exec.LookPath,
		records:  records{store: host.Store[Export]{Dir: filepath.Join(stateDir, "nfs")}, own: own},
		own:      parsedFile[string]{path: own, parse: func(text string) string { return text }},
		etab:     parsedFile[table]{path: filepath.Join(root, etabFile), parse: parseTable},
		mounts:   parsedFile[serve.MountTable]{path: filepath.Join(root, mountsFile), parse: serve.ParseMounts},
		foreign:  foreignFiles{root: root},
	}
}

// Serve saves the export and puts it in force, starting the NFS server if need be.
// Once it returns nil, a client that is no longer listed has been cut off.
func (s *Server) Serve(ctx context.Context, e Export) error {
	e, err := e.normalized()
	if err != nil {
		return err
	}
	if err := s.Check(ctx); err != nil {
		return err
	}
	return s.change(ctx, func(foreign foreignExports) error {
		if err := s.admit(e, foreign); err != nil {
			return err
		}
		if err := s.records.put(e); err != nil {
			return err
		}
		if err := s.writeOwnFile(ctx, foreign); err != nil {
			return err
		}
		// Rules go before the start, so that a server that fails to start keeps no dropped client in etab.
		if err := s.converge(ctx, foreign, e); err != nil || len(e.Clients) == 0 {
			return err
		}
		return s.start(ctx)
	})
}

// admit refuses a path that is not the dataset's, or that somebody else exports.
func (s *Server) admit(e Export, foreign foreignExports) error {
	mounts, err := s.mounts.read()
	if err != nil {
		return err
	}
	if err := mounts.Require(e.Dataset, e.Path); err != nil {
		return err
	}
	if file := foreign.exporter(e.Path); file != "" {
		fix := "remove it there and run exportfs -r"
		if filepath.Base(file) == "zfs.exports" {
			fix = "run zfs set sharenfs=off " + e.Dataset
		}
		return serve.Refuse(serve.Conflict, "%s is already exported by %s: %s", e.Path, file, fix)
	}
	if err := s.records.conflict(e); err != nil {
		return err
	}
	if old, _ := s.records.get(e.Owner); old.Path == e.Path {
		return nil // whatever else etab has for a path of ours is drift
	}
	live, err := s.etab.read()
	for _, r := range live[e.Path] {
		if r.fsid() != e.FSID {
			return serve.Refuse(serve.Conflict, "somebody else has exported %s to %s: withdraw that with exportfs -u '%s'",
				e.Path, r.client, r.argument())
		}
	}
	return err
}

// Withdraw cuts off the owner's clients and forgets its export, if it has one. The dataset need not be mounted.
func (s *Server) Withdraw(ctx context.Context, owner string) error {
	if e, err := s.Saved(owner); err != nil {
		return err
	} else if e == nil && s.records.damage == nil {
		return nil
	}
	return s.change(ctx, func(foreign foreignExports) error {
		if e, ok := s.records.get(owner); ok {
			// Saved first, so that a reboot from here on admits nobody.
			e.Clients = nil
			if err := s.records.put(e); err != nil {
				return err
			}
			if err := s.writeOwnFile(ctx, foreign); err != nil {
				return err
			}
			if err := s.converge(ctx, foreign, e); err != nil {
				return err
			}
			if err := s.revoke(e, foreign); err != nil {
				return err
			}
		}
		return s.records.delete(owner)
	})
}

// Saved returns the owner's export, or nil if it has none. After an interrupted Withdraw it has no clients.
func (s *Server) Saved(owner string) (*Export, error) {
	if err := s.records.load(); err != nil {
		return nil, err
	}
	if e, ok := s.records.get(owner); ok {
		return &e, nil
	}
	return nil, nil
}

// List returns all saved exports.
func (s *Server) List() ([]Export, error) {
	if err := s.records.load(); err != nil {
		return nil, err
	}
	return s.records.all(), nil
}

// Restore serves the saved exports at boot. It does not wait for the NFS server, which systemd orders after its caller.
// An export whose dataset is not mounted is kept: its clients then wait, where they would otherwise get errors.
// A damaged record is reported after the others have been served.
func (s *Server) Restore(ctx context.Context) error {
	return s.change(ctx, func(foreign foreignExports) error {
		err := s.writeOwnFile(ctx, foreign)
		switch {
		case err != nil:
		case s.running():
			err = s.converge(ctx, foreign, s.records.all()...)
		case s.records.rendered() != "":
			// The unit reads every exports file as it starts.
			err = s.systemctl(ctx, "start", "--no-block")
		}
		return errors.Join(err, s.records.damage)
	})
}

func (s *Server) change(ctx context.Context, work func(foreignExports) error) error {
	return s.turns.Do(ctx, "the NFS exports", func() error {
		if err := s.records.load(); err != nil {
			return err
		}
		foreign, err := s.foreign.read()
		if err != nil {
			return err
		}
		return work(foreign)
	})
}
