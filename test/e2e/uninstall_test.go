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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

var crds = []string{
	"zpoolsets.zfs-operator.io",
	"ztasks.zfs-operator.io",
	"zvolexports.zfs-operator.io", "datasetsnapshots.zfs-operator.io", "datasets.zfs-operator.io", "zpools.zfs-operator.io", "znodes.zfs-operator.io",
}

// estate is a share and a target that hold data, under the policy that would put them in the trash.
type estate struct {
	share, volume  Dataset
	lun            Export
	id             Identity
	fsid           string
	onShare, onLUN string
	// reinstall also runs after a failure, so that later tests have an operator.
	reinstall func()
}

func newEstate(t *testing.T) *estate {
	NeedLab(t, "removes the operator from the cluster")
	p := SharedPool(t)
	e := &estate{share: p.NewDataset(t, "share"), volume: p.NewDataset(t, "volume")}
	e.lun = e.volume.NewExport(t)
	e.apply(t)
	e.id, e.fsid = e.lun.Identity(t), e.share.FSID(t)
	e.onShare, e.onLUN = e.share.File().Write(t), e.volume.Blocks().Write(t)
	e.reinstall = Once(func() { require.NoError(t, Lab.Install(context.Background())) })
	t.Cleanup(e.reinstall)
	return e
}

func (e *estate) apply(t *testing.T) {
	t.Helper()
	e.share.Apply(t, "deletionPolicy: Delete, %s", OpenShare)
	e.volume.Apply(t, "deletionPolicy: Delete, %s", SmallVolume)
	e.lun.Apply(t, "%s", AdmitClient)
	e.share.Ready(t)
	e.lun.Ready(t)
}

// assertComesBack starts from a cluster that has none of the objects.
func (e *estate) assertComesBack(t *testing.T) {
	t.Helper()
	// In place, not in the trash, from where applying would also bring it back.
	assert.Equal(t, e.onShare, e.share.File().Read(t))
	assert.Equal(t, e.onLUN, e.volume.Blocks().Read(t))

	e.reinstall()
	Kubectl(t, append([]string{"wait", "--for=condition=Established", "crd"}, crds...)...)
	ZNode(Server).Ready(t)
	SharedPool(t)
	e.apply(t)
	assert.Equal(t, e.id, e.lun.Identity(t))
	assert.Equal(t, e.fsid, e.share.FSID(t))
	assert.Equal(t, e.onShare, e.share.Mount(t).File().Read(t))
	assert.Equal(t, e.onLUN, e.lun.Login(t).Read(t))
}

func TestUninstallByDeletingTheCRDs(t *testing.T) {
	e := newEstate(t)
	Kubectl(t, append([]string{"delete", "--timeout=4m", "crd"}, crds...)...)
	e.assertComesBack(t)
}

func TestUninstallWithHelm(t *testing.T) {
	release := documentedScript(t, "install.md", "Release the finalizers")
	e := newEstate(t)
	m, s := e.share.Mount(t), e.lun.Login(t)

	_, err := vmlab.Output(Lab.Helm(t.Context(), "uninstall", "zfs-operator", "--namespace", Namespace))
	require.NoError(t, err)
	AwaitNoAgent(t)
	for _, crd := range crds {
		annotations := Kubectl(t, "get", "crd", crd, "--output=jsonpath={.metadata.annotations}")
		assert.Contains(t, annotations, "Prune=false,Delete=false")
	}
	// The kernel serves on without the operator.
	e.onShare, e.onLUN = m.File().RoundTrip(t), s.RoundTrip(t)
	m.Unmount()
	s.Logout()

	runAsUser(t, release)
	Kubectl(t, append([]string{"delete", "--ignore-not-found", "--timeout=2m", "crd"}, crds...)...)
	Kubectl(t, "delete", "namespace", Namespace, "--ignore-not-found", "--timeout=4m")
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
	ctx, cancel := Bounded()
	defer cancel()
	model := Lab.Kubectl(ctx)
	cmd := exec.CommandContext(ctx, "sh", "-ec", script)
	cmd.Env = append(model.Env, "PATH="+strings.Join([]string{filepath.Dir(model.Path), os.Getenv("PATH")}, string(filepath.ListSeparator)))
	_, err := vmlab.Output(cmd)
	require.NoError(t, err)
}
