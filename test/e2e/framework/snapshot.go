//go:build e2e

package framework

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// SnapshotClass is the name of a VolumeSnapshotClass of our driver.
type SnapshotClass string

// String returns kind/name, as kubectl takes it.
func (c SnapshotClass) String() string { return "volumesnapshotclass/" + string(c) }

// Manifest returns the object as YAML.
func (c SnapshotClass) Manifest() string {
	return fmt.Sprintf("apiVersion: snapshot.storage.k8s.io/v1\nkind: VolumeSnapshotClass\nmetadata: {name: %s}\n"+
		"driver: %s\ndeletionPolicy: Delete\n", string(c), Driver)
}

// Snapshot is a VolumeSnapshot.
type Snapshot struct {
	Name  string
	Class SnapshotClass
	Of    Claim
}

// String returns kind/name, as kubectl takes it.
func (s Snapshot) String() string { return "volumesnapshot/" + s.Name }

// Manifest returns the object as YAML.
func (s Snapshot) Manifest() string {
	return fmt.Sprintf("apiVersion: snapshot.storage.k8s.io/v1\nkind: VolumeSnapshot\nmetadata: {name: %s, namespace: %s}\n"+
		"spec: {volumeSnapshotClassName: %s, source: {persistentVolumeClaimName: %s}}\n", s.Name, Tenant, string(s.Class), s.Of.Name)
}

// TakeSnapshots makes a VolumeSnapshot of each claim, and returns when they are ready to use.
func TakeSnapshots(t *testing.T, claims ...Claim) []Snapshot {
	t.Helper()
	c := Create(t, SnapshotClass(Unique("snapshots")))[0]
	snapshots := Create(t, Mapped(claims, func(of Claim) Snapshot { return Snapshot{Unique("snapshot"), c, of} })...)
	for _, s := range snapshots {
		AwaitVolumes(t, s.String()+" to be ready", func() error {
			obj := &unstructured.Unstructured{}
			obj.SetAPIVersion("snapshot.storage.k8s.io/v1")
			obj.SetKind("VolumeSnapshot")
			if err := Fetch(s.Name, obj); err != nil {
				return err
			}
			if ready, _, _ := unstructured.NestedBool(obj.Object, "status", "readyToUse"); !ready {
				return fmt.Errorf("its status is %v", obj.Object["status"])
			}
			return nil
		})
	}
	return snapshots
}

// Restore describes a new claim that has the snapshot as its data source.
func (s Snapshot) Restore() Claim {
	return s.Of.Like("dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: " + s.Name + "}")
}
