package fakenode

import (
	"testing"

	"github.com/zfs-operator/zfs-operator/internal/testutil/zfscontract"
)

func TestFakeKeepsTheContractOfZFS(t *testing.T) {
	h := New(t)
	h.ByHand("zpool create POOL " + Mirror("D0", "D1"))
	zfscontract.Run(t, h.Start().ZFS, Pool)
}
