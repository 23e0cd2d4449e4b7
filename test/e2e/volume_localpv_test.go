//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

func TestVolumeOfZFSLocalPV(t *testing.T) {
	binary := os.Getenv("LOCALPV_DRIVER")
	if binary == "" {
		t.Skip("LOCALPV_DRIVER names no binary of ZFS-LocalPV")
	}
	needCSI(t)
	p := forgetfulPool(t)
	startLocalPV(t, binary)

	parent := p.datasetNamed(unique("localpv"))
	theirs := class{name: parent.name}
	rendered, err := vmlab.Output(lab.Helm(t.Context(), "template", "zfs-operator", filepath.Join(vmlab.Checkout(), "charts", "zfs-operator"),
		"--show-only=templates/localpv.yaml", fmt.Sprintf("--set=localPV[0].name=%s,localPV[0].pool=%s,localPV[0].nodeName=%s", parent.name, p.name, server)))
	require.NoError(t, err)
	parent.removeLater(t)
	t.Cleanup(func() { deleteAll(t, theirs) })
	require.NoError(t, tryApply(rendered))
	parent.ready(t)

	c := createClaims(t, theirs.claim())[0]
	user := startPod(t, server, c)
	sums, volume := user.write(t), parent.zfsName()+"/"+c.volumeName(t)
	properties := func() string {
		return server.sh(t, "zfs get -Hp -s local all %[1]s; zfs get -Hp guid %[1]s", volume)
	}
	before := properties()
	assert.NotContains(t, before, "zfs-operator.io")

	// A resync, a round of the trash, and the worst that can be asked of the parent.
	restartAgent(t)
	ours := p.readyDataset(t, "doomed", "deletionPolicy: Delete")
	ours.delete(t)
	server.await(t, "0", "zfs list -Hr -o name %s | grep -c trash- || true", p.name)
	parent.patch(t, `{"spec": {"deletionPolicy": "Delete"}}`)
	parent.startDeleting(t)
	parent.blocked(t, v1alpha1.ReasonHasChildren, c.volumeName(t))

	assert.Equal(t, before, properties())
	assert.Equal(t, sums, user.read(t))
	user.write(t)
	parent.patch(t, `{"spec": {"deletionPolicy": "Retain"}}`)
	parent.gone(t)
}
