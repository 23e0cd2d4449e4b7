package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestLockedParentTakesNoVolume(t *testing.T) {
	at := func(name, path string, key v1alpha1.KeyState) (d v1alpha1.Dataset) {
		d.Name, d.Spec.Pool, d.Spec.Path, d.Status.Encryption.Key = name, "large", path, key
		return d
	}
	datasets := []v1alpha1.Dataset{at("open", "safe/open", v1alpha1.KeyLoaded), at("safe", "", v1alpha1.KeyLocked)}
	for parent, want := range map[string]string{"safe": "safe", "safe/volumes": "safe", "safer": "", "safe/open/volumes": ""} {
		assert.Equal(t, want, lockedParent(datasets, "large", parent), parent)
	}
	assert.Empty(t, lockedParent(datasets, "small", "safe"))

	pools := []candidate{poolOn("large", "100Gi", "True"), poolOn("small", "2Gi", "True")}
	pools[0].lockedParent = "safe"
	chosen, err := choosePool(pools, nil, gi, nil)
	require.NoError(t, err)
	assert.Equal(t, "small", chosen.Name)
	_, err = choosePool(pools[:1], nil, gi, nil)
	wantError(t, err, codes.FailedPrecondition, "the key of Dataset safe")
}
