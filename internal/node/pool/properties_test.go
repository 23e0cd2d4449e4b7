package node_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

const pool = fakenode.Pool

func withPool(t *testing.T, commands ...string) (*fakenode.Host, *node.Node) {
	h := fakenode.New(t)
	h.ByHand("zpool create POOL "+fakenode.Mirror("D0", "D1"), "zfs create POOL/a")
	h.ByHand(commands...)
	n := h.Start()
	require.NoError(t, n.Catalog.Refresh(t.Context(), pool))
	h.ForgetCalls()
	return h, n
}

type text string

func (t text) Text() (string, error) { return string(t), nil }

func apply(t *testing.T, n *node.Node, spec map[string]text) error {
	want, err := props.Parse(spec, props.Filesystem, zfs.V23)
	require.NoError(t, err)
	d, err := n.Catalog.Get(t.Context(), pool+"/a")
	require.NoError(t, err)
	_, err = n.Apply(t.Context(), d, want)
	return err
}

func TestApplyForgetsADroppedNameOnlyOnceItIsInherited(t *testing.T) {
	h, n := withPool(t)
	require.NoError(t, apply(t, n, map[string]text{"atime": "off", "xattr": "sa"}))
	edited := map[string]text{"xattr": "sa"}
	h.Fail("zfs inherit", assert.AnError)
	require.ErrorIs(t, apply(t, n, edited), assert.AnError)

	h.Intercept(nil)
	h.ForgetCalls()
	require.NoError(t, apply(t, n, edited))
	assert.Equal(t, []string{"zfs inherit atime " + pool + "/a", "zfs set " + zfs.MarkProperties + "=xattr " + pool + "/a"}, h.Changes())

	h.ForgetCalls()
	require.NoError(t, apply(t, n, edited))
	assert.Empty(t, h.Calls(""))
}

func TestApplyLeavesAReplacedDatasetAlone(t *testing.T) {
	h, n := withPool(t)
	h.ByHand("zfs destroy POOL/a", "zfs create POOL/a")
	require.ErrorIs(t, apply(t, n, map[string]text{"atime": "off"}), zfs.ErrChanging)
	assert.Empty(t, h.Changes())
}

func TestMoveChecksTheMountpointsOfChildrenToo(t *testing.T) {
	h, n := withPool(t, "zfs create POOL/a/child", "zfs create -o mountpoint=/POOL/x/child POOL/other")
	require.ErrorContains(t, apply(t, n, map[string]text{"mountpoint": "/etc/a"}), "system directory")
	require.ErrorContains(t, apply(t, n, map[string]text{"mountpoint": "/" + pool + "/x"}), "mountpoint of "+pool+"/other")
	assert.Empty(t, h.Changes())

	require.NoError(t, apply(t, n, map[string]text{"mountpoint": "/" + pool + "/y"}))
	assert.Contains(t, strings.Join(h.Calls(""), "\n"), "nfs release\nzpool get -Hp -o value altroot "+pool+"\nzfs set mountpoint=")
}
