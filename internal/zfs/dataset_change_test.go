package zfs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestCreateNeverPassesAnAutomaticReservation(t *testing.T) {
	for reservation, want := range map[string]string{"auto": "-V 16384", "none": "-o refreservation=none -V 16384 -s"} {
		const pool = fakenode.Pool
		h := fakenode.New(t)
		h.ByHand("zpool create POOL "+fakenode.Mirror("D0", "D1"), "zfs create POOL/a")
		require.NoError(t, h.Start().ZFS.Create(t.Context(), pool+"/lun", &zfs.Zvol{Size: 16384, Sparse: true}, zfs.Properties{"refreservation": reservation}, nil))
		assert.Equal(t, []string{"zfs create " + want + " " + pool + "/lun"}, h.Changes())
	}
}
