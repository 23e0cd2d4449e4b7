package pool_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

type text string

func (t text) Text() (string, error) { return string(t), nil }

func apply(t *testing.T, p *pool.Pool, spec map[string]text) error {
	want, err := props.Parse(spec, props.Filesystem, zfs.V23)
	require.NoError(t, err)
	d, err := p.Get(t.Context(), poolName+"/a")
	require.NoError(t, err)
	_, err = p.Apply(t.Context(), d, want)
	return err
}

func TestApplyForgetsADroppedNameOnlyOnceItIsInherited(t *testing.T) {
	h, p := withChild(t)
	require.NoError(t, apply(t, p, map[string]text{"atime": "off", "xattr": "sa"}))
	edited := map[string]text{"xattr": "sa"}
	h.Fail("zfs inherit", assert.AnError)
	require.ErrorIs(t, apply(t, p, edited), assert.AnError)

	h.Intercept(nil)
	h.ForgetCalls()
	require.NoError(t, apply(t, p, edited))
	assert.Equal(t, []string{"zfs inherit atime " + poolName + "/a", "zfs set " + zfs.MarkProperties + "=xattr " + poolName + "/a"}, h.Changes())

	h.ForgetCalls()
	require.NoError(t, apply(t, p, edited))
	assert.Empty(t, h.Calls(""))
}

func TestApplyLeavesAReplacedDatasetAlone(t *testing.T) {
	h, p := withChild(t)
	h.ByHand("zfs destroy POOL/a", "zfs create POOL/a")
	require.ErrorIs(t, apply(t, p, map[string]text{"atime": "off"}), zfs.ErrChanging)
	assert.Empty(t, h.Changes())
}

func TestMoveChecksTheMountpointsOfChildrenToo(t *testing.T) {
	h, p := withChild(t, "zfs create POOL/a/child", "zfs create -o mountpoint=/POOL/x/child POOL/other")
	require.ErrorContains(t, apply(t, p, map[string]text{"mountpoint": "/etc/a"}), "system directory")
	require.ErrorContains(t, apply(t, p, map[string]text{"mountpoint": "/" + poolName + "/x"}), "mountpoint of "+poolName+"/other")
	assert.Empty(t, h.Changes())

	require.NoError(t, apply(t, p, map[string]text{"mountpoint": "/" + poolName + "/y"}))
	assert.Contains(t, strings.Join(h.Calls(""), "\n"), "nfs release\nzpool get -Hp -o value altroot "+poolName+"\nzfs set mountpoint=")
}

// withChild returns a host that has the dataset a, and an owner that has read it.
func withChild(t *testing.T, commands ...string) (*fakenode.Host, *pool.Pool) {
	h := withPool(t, append([]string{"zfs create POOL/a"}, commands...)...)
	p := start(h)
	require.NoError(t, p.Resync(t.Context()))
	h.ForgetCalls()
	return h, p
}
