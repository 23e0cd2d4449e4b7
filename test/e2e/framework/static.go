//go:build e2e

package framework

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// StaticVolume is a PersistentVolume that asks the provisioner to delete it, which a careless administrator might write.
type StaticVolume struct {
	Name, Dataset string
	Access        corev1.PersistentVolumeAccessMode
}

// String returns kind/name, as kubectl takes it.
func (v StaticVolume) String() string { return "persistentvolume/" + v.Name }

// Manifest returns the object as YAML.
func (v StaticVolume) Manifest() string {
	return fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s, annotations: {pv.kubernetes.io/provisioned-by: %[2]s}}
spec:
  capacity: {storage: %[3]s}
  accessModes: [%[5]s]
  persistentVolumeReclaimPolicy: Delete
  csi: {driver: %[2]s, volumeHandle: %[4]s}
`, v.Name, Driver, ClaimSize, v.Dataset, v.Access)
}

// StaticClaim binds a claim to the dataset by a PersistentVolume of its own.
func (d Dataset) StaticClaim(t *testing.T, access corev1.PersistentVolumeAccessMode) Claim {
	t.Helper()
	c := Class{}.Claim().Like("volumeName: " + Create(t, StaticVolume{Unique("static"), d.Name, access})[0].Name)
	c.Access = access
	return Create(t, c)[0]
}
