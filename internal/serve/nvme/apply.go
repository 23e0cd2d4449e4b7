package nvme

import (
	"path"
	"slices"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// apply opens the ports last: a host that is refused, or finds no namespace, gives its device up for good.
func (s *Server) apply(t *tree, want Subsystem, device serve.BlockDevice) {
	size, err := s.m.Size(device.Number)
	t.Fail(err)
	saved, err := s.Records.Get(want.Owner)
	t.Fail(host.IgnoreDamaged(err))
	if saved != nil && (saved.NQN != want.NQN || saved.Port != want.Port) {
		s.withdraw(t, want.Owner) // a record tells of one name and one port
		saved = nil
	}
	next := record{Subsystem: want, Opened: opened{Number: device.Number}}
	if saved != nil {
		next.Fencing, next.Opened = saved.Fencing, saved.Opened
	}
	own := t.owns(want.Owner, want.NQN, saved)
	fits := own && t.fits(want) && next.Opened.Number == device.Number
	if own {
		t.checkUnshared(want.NQN)
	}
	if !fits {
		t.checkLive(want, own)
		s.checkDevice(t, want, device)
	}
	next.Fencing = own && (next.Fencing || t.admitsOthers(want))
	s.save(t, next)

	s.hosts.prepare(t, want)
	if next.Fencing {
		t.fence(want)
	}
	if !fits {
		if own {
			t.tearDown(want.NQN, want.Port)
		}
		t.build(want)
	} else if next.Opened.Size != size {
		t.Write(namespaceDir(want.NQN), "revalidate_size", "1")
	}
	if next.Fencing || saved != nil && (!fits || !slices.Equal(saved.Hosts, want.Hosts)) {
		s.hosts.sweep(t, &s.Records)
	}
	next.Fencing, next.Opened = false, opened{device.Number, size}
	s.save(t, next)

	for _, name := range want.Hosts {
		t.Link(hostLink(want.NQN, name), hostDir(name))
	}
	t.openPorts(want)
}

// checkDevice is needed because nvmet, unlike LIO, opens a device that is mounted.
func (s *Server) checkDevice(t *tree, want Subsystem, device serve.BlockDevice) {
	if device.ReadOnly {
		t.Fail(serve.Refuse(serve.Invalid, "the zvol %s is read-only, which nvmet cannot serve: turn its readonly property off, or use iSCSI", want.Dataset))
	}
	held, err := s.m.Held(want.Device)
	t.Fail(err)
	if held {
		t.Fail(serve.DeviceInUse(want.Device))
	}
}

func (s *Server) save(t *tree, r record) {
	if t.Err == nil {
		t.Err = s.Records.Put(r)
	}
}

func (s *Server) drop(t *tree, owner string, hosts []string) {
	saved, err := s.Records.Get(owner)
	if t.Fail(err); saved == nil {
		return
	}
	next := *saved
	next.Hosts = slices.DeleteFunc(next.Hosts, func(name string) bool { return slices.Contains(hosts, name) })
	own := t.owns(owner, next.NQN, saved)
	next.Fencing = own && (next.Fencing || t.admitsOthers(next.Subsystem))
	s.save(t, next)
	if next.Fencing {
		t.fence(next.Subsystem)
		s.hosts.sweep(t, &s.Records)
		next.Fencing = false
		s.save(t, next)
	}
	complete := own && next.Active() && t.fits(next.Subsystem) && len(t.allowed(next.NQN)) == len(next.Hosts)
	if complete && t.Err == nil {
		t.openPorts(next.Subsystem)
		t.Err = nil // the hosts are cut off all the same, and Serve reports a port that does not open
	}
}

func (s *Server) withdraw(t *tree, owner string) {
	if t.Err != nil {
		return
	}
	t.Fail(s.Records.Retire(owner))
	saved, err := s.Records.Get(owner)
	t.Fail(err)
	var port uint16
	if saved != nil {
		port = saved.Port
	}
	// The mark finds the subsystem even if its record is lost.
	for _, dir := range t.List(subsystemsDir) {
		if nqn := path.Base(dir); t.owns(owner, nqn, saved) {
			t.tearDown(nqn, port)
		}
	}
	s.hosts.sweep(t, &s.Records)
	if t.Err == nil {
		t.Err = s.Records.Delete(owner)
	}
}
