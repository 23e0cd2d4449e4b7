package nvme

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const (
	subsystemsDir = "nvmet/subsystems"
	modelPrefix   = "zfs-operator-"
)

// tree edits nvmet's part of configfs.
type tree struct{ *serve.Tree }

func newTree(ctx context.Context, m serve.Machine) *tree { return &tree{serve.NewTree(ctx, m)} }

func subsystemDir(nqn string) string { return path.Join(subsystemsDir, nqn) }
func namespaceDir(nqn string) string { return path.Join(subsystemsDir, nqn, "namespaces/1") }

// modelOf is our mark in configfs. A model has at most 40 characters.
func modelOf(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("%s%x", modelPrefix, sum[:12])
}

func (t *tree) model(nqn string) string {
	return strings.TrimSpace(t.Get(subsystemDir(nqn), "attr_model"))
}

func (t *tree) namespaces(nqn string) []string {
	return t.List(path.Join(subsystemDir(nqn), "namespaces"))
}

// owns reports whether a subsystem is the owner's. Between its making and its mark, only the saved record says so.
func (t *tree) owns(owner, nqn string, saved *record) bool {
	model := t.model(nqn)
	return model == modelOf(owner) || saved != nil && saved.NQN == nqn && t.Exists(subsystemDir(nqn)) &&
		!strings.HasPrefix(model, modelPrefix) && len(t.namespaces(nqn)) == 0 && len(t.allowed(nqn)) == 0
}

// fits reports whether the owner's subsystem can serve as it is.
func (t *tree) fits(want Subsystem) bool {
	namespace := namespaceDir(want.NQN)
	return t.Get(namespace, "enable") == "1" && t.Get(namespace, "device_uuid") == want.UUID && t.Get(namespace, "device_path") == want.Device
}

// build makes a subsystem that does not exist yet. It admits nobody, and is on no port.
func (t *tree) build(want Subsystem) {
	dir, namespace := subsystemDir(want.NQN), namespaceDir(want.NQN)
	t.Mkdir(dir)
	t.Write(dir, "attr_model", modelOf(want.Owner))
	t.Write(dir, "attr_serial", want.serial())
	t.Mkdir(namespace)
	t.Write(namespace, "device_path", want.Device)
	t.Write(namespace, "device_uuid", want.UUID)
	t.Write(namespace, "enable", "1")
}

// tearDown closes the ports first, so that no host sees a subsystem without its namespace.
// What somebody else has added keeps the subsystem's directory.
func (t *tree) tearDown(nqn string, port uint16) {
	t.closePorts(nqn, port)
	t.Remove(namespaceDir(nqn))
	for _, link := range t.allowed(nqn) {
		t.Remove(link)
	}
	if len(t.namespaces(nqn)) == 0 {
		t.Remove(subsystemDir(nqn))
	}
}
