package zpool

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/vdevs"
	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestHealthNamesTheDisk(t *testing.T) {
	earlier := []v1alpha1.VdevStatus{{Disks: []v1alpha1.MemberStatus{{GUID: "1", ID: "old", Serial: "OLD", Bay: "e0s1"}}}}
	inv := disks.Inventory{{Device: disks.Device{Path: "/dev/x", ID: "x"}, Serial: "NOW"}}
	for _, c := range []struct {
		pool    zfs.Status
		disk    zfs.Vdev
		reason  v1alpha1.Reason
		message string
	}{
		{zfs.Status{State: "ONLINE"}, zfs.Vdev{State: "AVAIL"}, v1alpha1.ReasonHealthy, "^$"},
		{zfs.Status{State: "ONLINE"}, zfs.Vdev{State: "ONLINE", ChecksumErrors: 2}, v1alpha1.ReasonDiskErrors, "^disk NOW has errors"},
		{zfs.Status{State: "ONLINE"}, zfs.Vdev{State: "FAULTED"}, v1alpha1.ReasonDegraded, "^disk NOW is FAULTED"},
		// Another disk has the path of the one that is gone.
		{zfs.Status{State: "DEGRADED"}, zfs.Vdev{State: "UNAVAIL"}, v1alpha1.ReasonDegraded, "^disk OLD in bay e0s1 is UNAVAIL"},
		{zfs.Status{State: "ONLINE", DataErrors: "1 data errors"}, zfs.Vdev{State: "ONLINE"}, v1alpha1.ReasonDataErrors, "backup.$"},
	} {
		c.disk.Name, c.disk.GUID = "/dev/x", "1"
		_, reason, message := healthOf(c.pool, vdevs.Describe([]*zfs.Vdev{&c.disk}, inv, earlier))
		assert.Equal(t, c.reason, reason)
		assert.Regexp(t, c.message, message)
	}
}
