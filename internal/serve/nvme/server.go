// Package nvme makes the kernel's NVMe target, nvmet, serve zvols over TCP. It works through configfs and needs no nvmetcli.
package nvme

import (
	"context"
	"path/filepath"
	"sync"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

var modules = serve.Modules{Role: "an NVMe/TCP target", Names: []string{"nvmet", "nvmet_tcp"}, Dir: subsystemsDir}

// Server keeps the host's NVMe subsystems. It is safe for concurrent use, and a process needs exactly one.
// Owners take turns separately, but nvmet itself lets no port be removed while any ended connection has I/O stuck.
type Server struct {
	serve.Targets[record, Subsystem]
	run   host.Runner
	m     machine
	hosts hosts

	reserving sync.Mutex
	reserved  map[string]uint16
}

// New returns a Server that saves its subsystems, with their keys, in the directory nvme under stateDir.
func New(run host.Runner, stateDir string) *Server {
	s := &Server{run: run, m: linux{serve.Linux{Configfs: serve.ConfigfsDir}}, reserved: map[string]uint16{}}
	s.Records.Store.Dir = filepath.Join(stateDir, "nvme")
	s.hosts.made.Dir = filepath.Join(stateDir, "nvme", "hosts")
	return s
}

// Check returns nil if the host can serve NVMe/TCP, or else a refusal that names the package to install. It loads no module.
func (s *Server) Check(ctx context.Context) error { return modules.Check(ctx, s.run, s.m) }

// Serve saves the subsystem and puts it in force. Once it returns nil, a host that is no longer listed has been cut off,
// and its last write has finished. That makes the other hosts connect again, as does a change of the identity or the zvol.
//
// While the device's link has not appeared, the error wraps fs.ErrNotExist. An address that the host lacks is refused
// after the others have been set up.
func (s *Server) Serve(ctx context.Context, want Subsystem) error {
	want, err := want.normalized()
	if err != nil {
		return err
	}
	return s.edit(ctx, want.Owner, func(ctx context.Context, t *tree) {
		device, err := s.m.Device(want.Device)
		if t.Fail(err); err != nil {
			return
		}
		// If somebody else has loaded nvmet, it loads its TCP transport when it needs to.
		t.Fail(s.LoadModules(ctx, modules, s.run, s.m))
		s.apply(t, want, device)
	})
}

// Drop cuts hosts out of the owner's subsystem, saved and live. Unlike Serve, it needs no zvol.
func (s *Server) Drop(ctx context.Context, owner string, hosts []string) error {
	return s.edit(ctx, owner, func(_ context.Context, t *tree) { s.drop(t, owner, hosts) })
}

// Withdraw ends the connections to the owner's subsystem, removes it and releases the zvol. It does nothing if there is none.
func (s *Server) Withdraw(ctx context.Context, owner string) error {
	return s.edit(ctx, owner, func(_ context.Context, t *tree) {
		s.withdraw(t, owner)
		s.unreserve(owner)
	})
}

func (s *Server) edit(ctx context.Context, owner string, work func(context.Context, *tree)) error {
	return s.WithLock(ctx, owner, func(ctx context.Context) error {
		t := newTree(ctx, s.m)
		work(ctx, t)
		return t.Err
	})
}

// Connected returns the hosts that are connected to a subsystem, sorted.
// Only a kernel with CONFIG_NVME_TARGET_DEBUGFS tells, and only while debugfs is mounted: any other gives none.
func (s *Server) Connected(_ context.Context, subsystem Subsystem) ([]string, error) {
	return s.m.Connected(subsystem.NQN), nil
}
