// Package nfs makes the kernel's NFS server export datasets, through a file of our own in /etc/exports.d.
package nfs

import (
	"context"
	"errors"
	"net/netip"
	"os/exec"
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/host/kernel"
	"github.com/zfs-operator/zfs-operator/internal/host/keylock"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const (
	exportsDir  = "/etc/exports.d"
	ownFile     = exportsDir + "/zfs-operator.exports"
	etabFile    = "/var/lib/nfs/etab"
	threadsFile = "/proc/fs/nfsd/threads"
)

const turnKey = "the NFS exports"

// Server keeps the host's NFS exports. It is safe for concurrent use, and a process needs exactly one.
type Server struct {
	run      host.Runner
	root     string
	lookPath func(program string) (string, error)
	records  records

	// All exports share one file and one etab, so one turn guards the fields below.
	// A change is saved in one turn and put in force in the next, so that changes which come together share one exportfs.
	locks   keylock.Locker
	own     serve.ParsedFile[string]
	etab    serve.ParsedFile[table]
	mounts  serve.ParsedFile[*serve.MountTable]
	foreign foreignFiles
	// evicted has, by owner, the clients for which everybody else's locks were last freed.
	evicted map[string][]Client

	addresses host.Store[[]netip.Addr]
	filter    func([]netip.Addr) error
	// keptGroups has the user ids whose groups the server was lately found not to replace.
	keptGroups *cache.Expiring
}

// New returns a Server that saves its exports in the directory nfs under stateDir.
func New(run host.Runner, stateDir string) *Server { return newAt("/", run, stateDir) }

func newAt(root string, run host.Runner, stateDir string) *Server {
	own := filepath.Join(root, ownFile)
	return &Server{
		run:       run,
		root:      root,
		lookPath:  exec.LookPath,
		records:   records{store: host.Store[Export]{Dir: filepath.Join(stateDir, "nfs")}, own: own},
		own:       serve.ParsedFile[string]{Path: own, Parse: func(text string) string { return text }},
		etab:      serve.ParsedFile[table]{Path: filepath.Join(root, etabFile), Parse: parseTable},
		mounts:    serve.MountsFile(root),
		foreign:   foreignFiles{root: root},
		evicted:   map[string][]Client{},
		addresses: host.Store[[]netip.Addr]{Dir: stateDir},
		filter:    kernel.RestrictNFSAddresses,

		keptGroups: cache.NewExpiring(),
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
	if err := s.change(ctx, func(foreign foreignExports) error { return s.save(ctx, foreign, e) }); err != nil {
		return err
	}
	return s.change(ctx, func(foreign foreignExports) error {
		// It may have been restricted or withdrawn between the turns.
		saved, ok := s.records.get(e.Owner)
		if !ok {
			return nil
		}
		// Rules go before the start, so that a server that fails to start keeps no dropped client in etab.
		if err := s.enforce(ctx, foreign, saved); err != nil || len(saved.Clients) == 0 {
			return err
		}
		return s.start(ctx)
	})
}

// save records an export, unless its path is not its to have.
func (s *Server) save(ctx context.Context, foreign foreignExports, e Export) error {
	// A child that gets a share of its own leaves that of its parent.
	for _, other := range s.records.matching(func(other Export) bool { return other.Path == e.Path }) {
		if other.IsChild() && other.Owner != e.Owner && !e.IsChild() {
			if err := s.withdraw(ctx, foreign, other); err != nil {
				return err
			}
		}
	}
	if err := s.admit(e, foreign); err != nil {
		return err
	}
	s.records.sideline(e.Owner, false)
	return s.records.put(e)
}

// enforce makes the server's table and its clients' locks agree with a saved export.
func (s *Server) enforce(ctx context.Context, foreign foreignExports, e Export) error {
	if err := s.apply(ctx, foreign, e.Owner); err != nil {
		return err
	}
	return s.evict(e, foreign)
}

// apply puts the owner's record in force, and with it those that have been saved and wait for their turn.
// Each exportfs reads and writes all exports, so one for each of many changes would take their number squared.
func (s *Server) apply(ctx context.Context, foreign foreignExports, owner string) error {
	if err := s.writeOwnFile(ctx, foreign); err != nil {
		return err
	}
	return s.converge(ctx, foreign, s.records.inForce(func(e Export) bool { return e.Owner == owner }), s.records.takeChanged(owner)...)
}

// Restrict takes from the owner's export, and those of its children, whatever these clients are not allowed.
// It admits nobody anew, and so needs no dataset.
func (s *Server) Restrict(ctx context.Context, owner string, allowed []Client) error {
	err := s.saveRestricted(ctx, owner, allowed)
	return errors.Join(err, s.changeEach(ctx, owner, func(foreign foreignExports, e Export) error { return s.enforce(ctx, foreign, e) }))
}

func (s *Server) saveRestricted(ctx context.Context, owner string, allowed []Client) error {
	return s.changeEach(ctx, owner, func(_ foreignExports, e Export) (err error) {
		e.Clients = intersect(e.Clients, allowed)
		if e, err = e.normalized(); err != nil {
			return err
		}
		return s.records.put(e)
	})
}

// changeEach runs work on the owner's export and on those of its children.
func (s *Server) changeEach(ctx context.Context, owner string, work func(foreignExports, Export) error) error {
	owned := func() []Export {
		return s.records.matching(func(e Export) bool { return e.PartOf(owner) })
	}
	if err := s.records.load(); err != nil || len(owned()) == 0 {
		return err
	}
	return s.change(ctx, func(foreign foreignExports) (err error) {
		for _, e := range owned() {
			err = errors.Join(err, work(foreign, e))
		}
		return err
	})
}

// admit refuses a path that is not the dataset's, or that somebody else exports.
func (s *Server) admit(e Export, foreign foreignExports) error {
	mounts, err := s.mounts.Read()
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
	live, err := s.etab.Read()
	for _, r := range live[e.Path] {
		if r.fsid() != e.FSID {
			return serve.Refuse(serve.Conflict, "somebody else has exported %s to %s: withdraw that with exportfs -u '%s'",
				e.Path, r.client, r.argument())
		}
	}
	return err
}

// Withdraw cuts off the owner's clients and forgets its export, with those of its children. The dataset need not be mounted.
func (s *Server) Withdraw(ctx context.Context, owner string) error {
	// This only joins the others that wait. What it fails to save, withdraw saves or reports.
	_ = s.saveRestricted(ctx, owner, nil)
	err := s.changeEach(ctx, owner, func(foreign foreignExports, e Export) error { return s.withdraw(ctx, foreign, e) })
	if err != nil || s.records.damage == nil {
		return err
	}
	return s.change(ctx, func(foreignExports) error { return s.records.delete(owner) })
}

func (s *Server) withdraw(ctx context.Context, foreign foreignExports, e Export) error {
	// Saved first, so that a reboot from here on admits nobody.
	e.Clients = nil
	if err := s.records.put(e); err != nil {
		return err
	}
	if err := s.enforce(ctx, foreign, e); err != nil {
		return err
	}
	delete(s.evicted, e.Owner)
	return s.records.delete(e.Owner)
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
	return s.records.matching(every), nil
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
			err = s.converge(ctx, foreign, s.records.inForce(every))
		case s.records.rendered() != "":
			// The unit reads every exports file as it starts.
			err = service.Start(ctx, s.run, "start", "--no-block")
		}
		return errors.Join(err, s.restoreAddresses(foreign), s.records.damage)
	})
}

func (s *Server) change(ctx context.Context, work func(foreignExports) error) error {
	return s.locks.Do(ctx, turnKey, func() error {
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
