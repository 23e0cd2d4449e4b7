package nvme

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const (
	hostKey       = "dhchap_key"
	controllerKey = "dhchap_ctrl_key"
)

func hostDir(name string) string { return path.Join("nvmet/hosts", name) }

// hosts keeps nvmet's hosts, which all subsystems share, other people's too.
type hosts struct {
	mu sync.Mutex
	// made holds the NQNs of those that we made, since a host has no room for a mark.
	made host.Store[string]
}

// prepare gives each host its directory and its keys, which admits it nowhere yet.
func (h *hosts) prepare(t *tree, want Subsystem) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range want.Hosts {
		dir := hostDir(name)
		if !t.Exists(dir) && t.Err == nil {
			t.Fail(h.made.Put(serve.RecordKey(name), name))
			t.Mkdir(dir)
		}
		if want.Keys.equal(Keys{Host: t.Get(dir, hostKey), Controller: t.Get(dir, controllerKey)}) {
			continue
		}
		if !t.Exists(path.Join(dir, hostKey)) {
			t.Fail(serve.Refuse(serve.Unavailable, "the node's kernel cannot authenticate NVMe hosts: "+
				"boot Linux 6.0 or later with CONFIG_NVME_TARGET_AUTH, or do without keys"))
		}
		h.checkOwn(t, name)
		t.setKey(name, controllerKey, want.Keys.Controller)
		t.setKey(name, hostKey, want.Keys.Host)
	}
}

// checkOwn refuses a host that somebody else made, or admits.
func (h *hosts) checkOwn(t *tree, name string) {
	made, err := h.made.Get(serve.RecordKey(name))
	// Only we write such a record, so even a damaged one says that the host is ours.
	if t.Fail(host.IgnoreDamaged(err)); made == nil && err == nil {
		t.Fail(keysDiffer(name, "somebody else's configuration of nvmet"))
	}
	for _, dir := range t.List(subsystemsDir) {
		if nqn := path.Base(dir); t.Exists(hostLink(nqn, name)) && !strings.HasPrefix(t.model(nqn), modelPrefix) {
			t.Fail(keysDiffer(name, "the subsystem "+nqn))
		}
	}
}

func (t *tree) setKey(name, attribute, key string) {
	if t.Get(hostDir(name), attribute) == key || t.Err != nil {
		return
	}
	// An empty write never reaches nvmet.
	t.Write(hostDir(name), attribute, cmp.Or(key, "\x00"))
	if key == "" && errors.Is(t.Err, unix.EINVAL) {
		t.Err = serve.Refuse(serve.Unavailable, "the node's kernel cannot take a key away from the host %s: "+
			"take the host out of every export, and then add it again", name)
	}
}

// sweep removes the hosts that we made and that no saved subsystem has.
func (h *hosts) sweep(t *tree, records *serve.Records[record]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	needed := map[string]bool{}
	for _, saved := range records.Claims() {
		for _, name := range saved.Hosts {
			needed[name] = true
		}
	}
	made, _ := h.made.List() // a damaged entry leaves one unused host, and must not hold up a fence
	for _, name := range made {
		if needed[name] || t.Err != nil {
			continue
		}
		t.Remove(hostDir(name))
		if errors.Is(t.Err, unix.EBUSY) {
			t.Err = nil // another subsystem still admits it
		} else if t.Err == nil {
			t.Fail(h.made.Delete(serve.RecordKey(name)))
		}
	}
}

func hostLink(nqn, name string) string { return path.Join(subsystemDir(nqn), "allowed_hosts", name) }

// allowed returns a subsystem's links to its hosts.
func (t *tree) allowed(nqn string) []string { return t.List(hostLink(nqn, "")) }

// unwanted returns the links to hosts that are to be dropped.
func (t *tree) unwanted(want Subsystem) []string {
	return slices.DeleteFunc(t.allowed(want.NQN), func(link string) bool { return slices.Contains(want.Hosts, path.Base(link)) })
}

func (t *tree) admitsOthers(want Subsystem) bool {
	return len(t.unwanted(want)) > 0 || t.Get(subsystemDir(want.NQN), "attr_allow_any_host") == "1"
}

// fence cuts off the hosts that are not wanted. Unlinking one only refuses its next connection,
// and nvmet cannot end one host's alone. So all are ended, and the others connect again once the ports are back.
func (t *tree) fence(want Subsystem) {
	t.Set(subsystemDir(want.NQN), "attr_allow_any_host", "0")
	for _, link := range t.unwanted(want) {
		t.Remove(link)
	}
	t.closePorts(want.NQN, want.Port)
}
