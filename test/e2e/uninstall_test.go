//go:build e2e

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

var crds = []string{
	"zpoolsets.zfs-operator.io",
	"ztasks.zfs-operator.io",
	"zvolexports.zfs-operator.io", "datasetsnapshots.zfs-operator.io", "datasets.zfs-operator.io", "zpools.zfs-operator.io", "znodes.zfs-operator.io",
}

// estate is a share and a target that hold data, under the policy that would put them in the trash.
type estate struct {
	share, volume  dataset
	lun            export
	id             identity
	fsid           string
	onShare, onLUN string
	// reinstall also runs after a failure, so that later tests have an operator.
	reinstall func()
}

func newEstate(t *testing.T) *estate {
	needLab(t, "removes the operator from the cluster")
	p := sharedPool(t)
	e := &estate{share: p.newDataset(t, "share"), volume: p.newDataset(t, "volume")}
	e.lun = e.volume.newExport(t)
	e.apply(t)
	e.id, e.fsid = e.lun.identity(t), e.share.fsid(t)
	e.onShare, e.onLUN = e.share.file().write(t), e.volume.blocks().write(t)
	e.reinstall = once(func() { require.NoError(t, lab.Install(context.Background())) })
	t.Cleanup(e.reinstall)
	return e
}

func (e *estate) apply(t *testing.T) {
	t.Helper()
	e.share.apply(t, "deletionPolicy: Delete, %s", openShare)
	e.volume.apply(t, "deletionPolicy: Delete, %s", smallVolume)
	e.lun.apply(t, "%s", admitClient)
	e.share.ready(t)
	e.lun.ready(t)
}

// assertComesBack starts from a cluster that has none of the objects.
func (e *estate) assertComesBack(t *testing.T) {
	t.Helper()
	// In place, not in the trash, from where applying would also bring it back.
	assert.Equal(t, e.onShare, e.share.file().read(t))
	assert.Equal(t, e.onLUN, e.volume.blocks().read(t))

	e.reinstall()
	kubectl(t, append([]string{"wait", "--for=condition=Established", "crd"}, crds...)...)
	znode(server).ready(t)
	sharedPool(t)
	e.apply(t)
	assert.Equal(t, e.id, e.lun.identity(t))
	assert.Equal(t, e.fsid, e.share.fsid(t))
	assert.Equal(t, e.onShare, e.share.mount(t).file().read(t))
	assert.Equal(t, e.onLUN, e.lun.login(t).read(t))
}

func TestUninstallByDeletingTheCRDs(t *testing.T) {
	e := newEstate(t)
	kubectl(t, append([]string{"delete", "--timeout=4m", "crd"}, crds...)...)
	e.assertComesBack(t)
}

func TestUninstallWithHelm(t *testing.T) {
	release := documentedScript(t, "install.md", "Release the finalizers")
	e := newEstate(t)
	m, s := e.share.mount(t), e.lun.login(t)

	_, err := vmlab.Output(lab.Helm(t.Context(), "uninstall", "zfs-operator", "--namespace", namespace))
	require.NoError(t, err)
	awaitNoAgent(t)
	for _, crd := range crds {
		annotations := kubectl(t, "get", "crd", crd, "--output=jsonpath={.metadata.annotations}")
		assert.Contains(t, annotations, "Prune=false,Delete=false")
	}
	// The kernel serves on without the operator.
	e.onShare, e.onLUN = m.file().roundTrip(t), s.roundTrip(t)
	m.unmount()
	s.logout()

	runAsUser(t, release)
	kubectl(t, append([]string{"delete", "--ignore-not-found", "--timeout=2m", "crd"}, crds...)...)
	kubectl(t, "delete", "namespace", namespace, "--ignore-not-found", "--timeout=4m")
	e.assertComesBack(t)
}

// documentedScript returns the first fenced block after a heading in the docs.
func documentedScript(t *testing.T, page, heading string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(vmlab.Checkout(), "docs", page))
	require.NoError(t, err)
	m := regexp.MustCompile("(?ms)^#+ " + regexp.QuoteMeta(heading) + "$.*?^```\\w*\n(.*?)^```").FindSubmatch(text)
	require.NotNil(t, m, "docs/%s has no fenced block under %q", page, heading)
	return string(m[1])
}

// runAsUser runs a script here, with a kubectl and a helm that are aimed at the lab.
func runAsUser(t *testing.T, script string) {
	t.Helper()
	ctx, cancel := bounded()
	defer cancel()
	model := lab.Kubectl(ctx)
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Env = append(model.Env, "PATH="+strings.Join([]string{filepath.Dir(model.Path), os.Getenv("PATH")}, string(filepath.ListSeparator)))
	_, err := vmlab.Output(cmd)
	require.NoError(t, err)
}
