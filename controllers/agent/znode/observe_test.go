package znode

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestHealth(t *testing.T) {
	for _, c := range []struct {
		userland, module zfs.Version
		kernelWithoutZFS string
		reason           v1alpha1.Reason
		message          string
	}{
		{"2.2.2-0ubuntu9.1", "2.2.2-0ubuntu9", "", v1alpha1.ReasonHealthy, "^$"},
		{"2.1.11-1", "2.2.2-1", "", v1alpha1.ReasonVersionMismatch, "2.1.11-1 .* 2.2.2-1"},
		{"2.0.7-1", "2.0.7-1", "", v1alpha1.ReasonVersionMismatch, "not supported"},
		{"2.10.0-1", "2.10.0-1", "", v1alpha1.ReasonVersionMismatch, "not supported"},
		{"2.3.9-1", "2.3.9-1", "6.13.0", v1alpha1.ReasonModuleMissing, "dkms autoinstall -k 6.13.0"},
	} {
		_, reason, message := healthOf(zfs.Versions{Userland: c.userland, Module: c.module}, c.kernelWithoutZFS)
		assert.Equal(t, c.reason, reason)
		assert.Regexp(t, c.message, message)
	}
}
