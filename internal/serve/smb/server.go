// Package smb makes the host's Samba serve datasets, through an include file of our own.
package smb

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/host/keylock"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// record is a share as it is saved, without its passwords.
type record struct {
	Share
	// Stale says that connections under wider rules may still be open.
	Stale bool `json:"stale,omitempty"`
	// Confined says that the share has had Addresses.
	Confined bool `json:"confined,omitempty"`
	// Retired is a share on its way out. A connected smbd never forgets one, so it is first made unavailable.
	Retired bool `json:"retired,omitempty"`
}

// Server keeps our shares in the host's Samba. It is safe for concurrent use, and a process needs exactly one.
type Server struct {
	run      host.Runner
	root     string
	lookPath func(program string) (string, error)
	store    host.Store[record]

	// mu guards records, so that looking one up never waits for Samba.
	mu      sync.Mutex
	records map[string]record

	// One turn guards the fields below, which say what this process has put in force.
	locks     keylock.Locker
	settled   map[string]Share
	passwords map[string]string
	reloaded  bool
	theirs    hostConfig
	mounts    serve.ParsedFile[*serve.MountTable]
	// arranged is nil after a change to the records.
	arranged *arrangement
}

// New returns a Server that saves its shares in the directory smb under stateDir.
func New(run host.Runner, stateDir string) *Server { return newAt("/", run, stateDir) }

func newAt(root string, run host.Runner, stateDir string) *Server {
	s := &Server{
		run: run, root: root, lookPath: exec.LookPath, store: host.Store[record]{Dir: filepath.Join(stateDir, "smb")},
		records: map[string]record{}, settled: map[string]Share{}, passwords: map[string]string{}, mounts: serve.MountsFile(root),
	}
	// A damaged record must not stop the others. Its Dataset writes it again.
	saved, _ := s.store.List()
	for _, r := range saved {
		s.records[r.Owner] = r
	}
	return s
}

// Serve saves the share and puts it in force, starting Samba if need be. It runs no command if that has been done.
func (s *Server) Serve(ctx context.Context, share Share) error {
	if err := share.validate(); err != nil {
		return err
	}
	if err := s.Check(ctx); err != nil {
		return err
	}
	s.labelShare(ctx, share)
	return s.inTurn(ctx, func() error {
		mounts, err := s.mounts.Read()
		if err != nil {
			return err
		}
		old, known := s.get(share.Owner)
		if err := mounts.Require(share.Dataset, share.Path); err != nil {
			if known && old.Hides {
				// Its view would make ZFS take the dataset for mounted.
				return errors.Join(err, s.publish(ctx))
			}
			return err
		}
		if err := s.makeFolders(share); err != nil {
			return err
		}
		// Changing back would cut the clients off once more.
		share.Hides = share.Hides || old.Hides
		if reflect.DeepEqual(s.settled[share.Owner], share) {
			err = s.publish(ctx)
		} else {
			err = s.converge(ctx, share)
		}
		if err != nil {
			return err
		}
		s.settled[share.Owner] = share
		return s.start(ctx)
	})
}

func (s *Server) converge(ctx context.Context, share Share) error {
	delete(s.settled, share.Owner)
	if err := s.admit(ctx, share); err != nil {
		return err
	}
	if err := s.prepareAccounts(ctx, share); err != nil {
		return err
	}
	if err := s.link(); err != nil {
		return err
	}
	old, _ := s.get(share.Owner)
	if old.Name != share.Name || old.Path != share.Path {
		if err := s.withdraw(ctx, share.Owner); err != nil {
			return err
		}
		old = record{Share: share}
	}
	r := record{Share: share, Stale: old.Stale || share.narrows(old.Share), Confined: old.Confined || len(share.Addresses) > 0}
	if err := errors.Join(s.put(r), os.MkdirAll(filepath.Join(s.root, versionsDir(share.Owner)), 0o755)); err != nil {
		return err
	}
	if err := s.setPasswords(ctx, share); err != nil {
		return err
	}
	return s.settle(ctx, r)
}

// settle enforces a saved record, and then notes that no connection under wider rules is left.
func (s *Server) settle(ctx context.Context, r record) error {
	if err := s.enforce(ctx, r); err != nil || !r.Stale {
		return err
	}
	r.Stale = false
	return s.put(r)
}

// Restrict takes from the owner's share whatever allow does not leave to each user. It needs no dataset and no password.
func (s *Server) Restrict(ctx context.Context, owner string, allow func(name string) (admitted, readOnly bool)) error {
	if _, ok := s.get(owner); !ok {
		return nil
	}
	return s.inTurn(ctx, func() error {
		r, _ := s.get(owner)
		old := r.Share
		r.Users = nil
		for _, u := range old.Users {
			if admitted, readOnly := allow(u.Name); admitted {
				u.ReadOnly = u.ReadOnly || readOnly
				r.Users = append(r.Users, u)
			}
		}
		if len(r.Users) == 0 || r.Retired {
			return s.withdraw(ctx, owner)
		}
		if r.Stale = r.Stale || r.narrows(old); !r.Stale {
			return nil
		}
		delete(s.settled, owner)
		if err := s.put(r); err != nil {
			return err
		}
		return s.settle(ctx, r)
	})
}

func (s *Server) admit(ctx context.Context, share Share) error {
	for _, other := range s.all() {
		if other.Owner != share.Owner && strings.EqualFold(other.Name, share.Name) {
			return serve.Refuse(serve.Conflict, "Dataset %s already has the share %s: choose another in spec.smb.name", other.Owner, other.Name)
		}
	}
	return s.checkNameIsFree(ctx, share.Name)
}

// enforce makes a saved record hold for the clients that are connected too.
func (s *Server) enforce(ctx context.Context, r record) error {
	if err := s.publish(ctx); err != nil || !r.Stale {
		return err
	}
	if err := s.tell(ctx, "close-share", r.Name); err != nil {
		return err
	}
	return s.dropUnusedUsers(ctx)
}

// Withdraw cuts off the owner's clients and forgets its share, if it has one. The dataset need not be mounted.
func (s *Server) Withdraw(ctx context.Context, owner string) error {
	if _, ok := s.get(owner); !ok {
		return nil
	}
	return s.inTurn(ctx, func() error { return s.withdraw(ctx, owner) })
}

func (s *Server) withdraw(ctx context.Context, owner string) error {
	r, ok := s.get(owner)
	if !ok {
		return nil
	}
	delete(s.settled, owner)
	r.Stale, r.Retired = true, true
	if err := s.put(r); err != nil {
		return err
	}
	// A host from which Samba was removed serves nothing, and must not hold up a deletion.
	installed := s.Check(ctx) == nil
	if installed {
		if err := s.enforce(ctx, r); err != nil {
			return err
		}
	}
	mounts, err := s.mounts.Read()
	if err := cmp.Or(err, r.keepView(mounts)); err != nil {
		return err
	}
	if err := errors.Join(s.SetVersions(Share{Owner: owner}, nil), s.delete(owner)); err != nil || !installed {
		return err
	}
	return s.publish(ctx)
}

// Restore serves at boot the saved shares whose datasets are mounted. It does not wait for Samba, which systemd orders after its caller.
func (s *Server) Restore(ctx context.Context) error {
	if len(s.all()) == 0 {
		return nil
	}
	return s.inTurn(ctx, func() error {
		if err := s.publish(ctx); err != nil {
			return err
		}
		return s.start(ctx, "--no-block")
	})
}

func (s *Server) inTurn(ctx context.Context, work func() error) error {
	return s.locks.Do(ctx, "the SMB shares", work)
}

// List returns the shares on record, without their passwords.
func (s *Server) List() (shares []Share, _ error) {
	for _, r := range s.all() {
		shares = append(shares, r.Share)
	}
	return shares, nil
}

func (s *Server) all() []record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.records), func(a, b record) int { return strings.Compare(a.Name, b.Name) })
}

func (s *Server) get(owner string) (record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, ok := s.records[owner]
	return r, ok
}

func (s *Server) put(r record) error {
	r.Users = slices.Clone(r.Users)
	for i := range r.Users {
		r.Users[i].Password = ""
	}
	if err := s.store.Put(serve.RecordKey(r.Owner), r); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records[r.Owner], s.arranged = r, nil
	return nil
}

func (s *Server) delete(owner string) error {
	if err := s.store.Delete(serve.RecordKey(owner)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.records, owner)
	s.arranged = nil
	return nil
}
