package boot

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestLockedDataIsLeftToTheAgent(t *testing.T) {
	h := serving(t)
	h.ByHand("zfs destroy POOL/lun", "zfs create -o mountpoint=/POOL/safe/guest POOL/guest", "zfs unmount POOL/guest")
	h.ByHandWithKey("open sesame", "zfs create -o encryption=on -o keyformat=passphrase POOL/safe")
	h.ByHandWithKey("open sesame", "zfs create -o encryption=on -o keyformat=passphrase -V 1 -o "+zfs.MarkSerial+"=s1 POOL/lun")
	h.UnloadKeys()
	require.NoError(t, Restore(t.Context(), h.Start()))
	assert.Equal(t, "nfs restore", steps(h))
}
