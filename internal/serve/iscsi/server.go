// Package iscsi makes the kernel's target, LIO, serve zvols. It works through configfs and needs no targetcli.
// The process must be in the host's network namespace, since a portal listens in that of its maker.
package iscsi

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

var modules = serve.Modules{
	Role:   "an iSCSI target",
	Names:  []string{"target_core_mod", "target_core_iblock", "iscsi_target_mod"},
	Dir:    coreDir,
	Fabric: fabricDir,
}

// Server keeps the host's iSCSI targets. It is safe for concurrent use, and a process needs exactly one.
// Each owner has its own lock, so that a stuck zvol holds up no other.
type Server struct {
	serve.Targets[record, Target]
	run host.Runner
	m   serve.Machine
}

// New returns a Server that saves its targets, with their credentials, in the directory iscsi under stateDir.
func New(run host.Runner, stateDir string) *Server {
	s := &Server{run: run, m: serve.Linux{Configfs: serve.ConfigfsDir}}
	s.Records.Store.Dir = filepath.Join(stateDir, "iscsi")
	return s
}

// Check returns nil if the host can serve iSCSI, or else a refusal that names the package to install. It loads no module.
func (s *Server) Check(ctx context.Context) error {
	if s.m.Exists(fabricDir) {
		return nil
	}
	return modules.Check(ctx, s.run, s.m)
}

// Serve saves the target and puts it in force. Once it returns nil, an initiator that is no longer listed has been cut off.
// Other sessions carry on, unless the name, serial, LUN or zvol has changed.
//
// While the device's link has not appeared, the error wraps fs.ErrNotExist. An address that the host lacks is refused
// only after the target has been set up, so that at boot it answers as soon as the address comes up.
func (s *Server) Serve(ctx context.Context, want Target) error {
	want, err := want.normalized()
	if err != nil {
		return err
	}
	return s.WithLock(ctx, want.Owner, func(ctx context.Context) error {
		device, err := s.m.Device(want.Device)
		if err != nil {
			return err
		}
		if err := s.LoadModules(ctx, modules, s.run, s.m); err != nil {
			return err
		}
		if err := s.apply(newTree(ctx, s.m), want, device); err != nil {
			return err
		}
		return checkAddresses(s.m, want)
	})
}

func (s *Server) apply(t *tree, want Target, device serve.BlockDevice) error {
	b := t.findBackstore(want.Owner)
	if b.garbled {
		t.Fail(fmt.Errorf("this kernel describes %s in a way that is not understood, so its target is left as it is", b.dir))
	}
	fits := b.fits(want, device)
	if !fits && device.ReadOnly && !want.ReadOnly {
		t.Fail(serve.Refuse(serve.Invalid, "the zvol %s is read-only: export it read-only too, or turn its readonly property off", want.Dataset))
	}
	if !fits || b.target == "" {
		t.checkLive(b, want, device)
	}
	t.checkUnshared(b)
	if t.Err != nil {
		return t.Err
	}
	if err := s.Records.Put(record{Target: want}); err != nil {
		return err
	}

	if !fits || !t.lunFits(want) {
		t.removeTarget(want.Owner, b)
	}
	if !fits {
		t.Remove(b.dir)
		t.openBackstore(b.dir, want, device)
	}
	t.configureBackstore(b.dir, want)
	t.buildTarget(b.dir, want)
	return t.Err
}

// Drop cuts initiators out of the owner's target, saved and live. Unlike Serve, it needs no zvol.
func (s *Server) Drop(ctx context.Context, owner string, initiators []string) error {
	return s.WithLock(ctx, owner, func(ctx context.Context) error {
		saved, err := s.Records.Get(owner)
		if saved == nil {
			return err
		}
		saved.Initiators = slices.DeleteFunc(saved.Initiators, func(name string) bool { return slices.Contains(initiators, name) })
		if err := s.Records.Put(*saved); err != nil {
			return err
		}
		t := newTree(ctx, s.m)
		b := t.findBackstore(owner)
		t.checkUnshared(b)
		if _, to := t.linkIn(lunDir(saved.Target)); to == b.dir {
			t.setACLs(saved.Target)
		} else {
			t.removeTarget(owner, b) // it is half made or half removed
		}
		return t.Err
	})
}

// Withdraw ends the sessions of the owner's target, removes it and releases the zvol. It does nothing if there is none.
func (s *Server) Withdraw(ctx context.Context, owner string) error {
	return s.WithLock(ctx, owner, func(ctx context.Context) error {
		if err := s.Records.Retire(owner); err != nil {
			return err
		}
		t := newTree(ctx, s.m)
		b := t.findBackstore(owner)
		t.removeTarget(owner, b)
		t.removeBackstore(b.dir)
		if t.Err != nil {
			return t.Err
		}
		return s.Records.Delete(owner)
	})
}

// Connected returns the initiators that are logged in to a target, sorted and in lower case.
func (s *Server) Connected(ctx context.Context, target Target) ([]string, error) {
	var initiators []string
	// It takes the lock, because reading a directory from which a stuck call is removing an ACL would be stuck too.
	err := s.WithLock(ctx, target.Owner, func(ctx context.Context) error {
		t := newTree(ctx, s.m)
		if b := t.findBackstore(target.Owner); b.target != "" {
			initiators = t.connected(b.target)
		}
		return t.Err
	})
	if err != nil {
		return nil, err
	}
	return initiators, nil
}
