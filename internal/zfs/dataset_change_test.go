package zfs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestCreateNeverPassesAnAutomaticReservation(t *testing.T) {
	for reservation, want := range map[string]string{"auto": "-V 16384", "none": "-o refreservation=none -V 16384 -s"} {
		h, _ := loaded(t)
		require.NoError(t, h.Start().ZFS.Create(t.Context(), pool+"/lun", &zfs.Zvol{Size: 16384, Sparse: true}, zfs.Properties{"refreservation": reservation}))
		assert.Equal(t, []string{"zfs create " + want + " " + pool + "/lun"}, h.Changes())
	}
}
