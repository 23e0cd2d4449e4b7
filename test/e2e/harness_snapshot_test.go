//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type snapshotClass string

func (c snapshotClass) String() string { return "volumesnapshotclass/" + string(c) }

func (c snapshotClass) manifest() string {
	return fmt.Sprintf("apiVersion: snapshot.storage.k8s.io/v1\nkind: VolumeSnapshotClass\nmetadata: {name: %s}\n"+
		"driver: %s\ndeletionPolicy: Delete\n", string(c), driver)
}

// snapshot is a VolumeSnapshot.
type snapshot struct {
	name  string
	class snapshotClass
	of    claim
}

func (s snapshot) String() string { return "volumesnapshot/" + s.name }

func (s snapshot) manifest() string {
	return fmt.Sprintf("apiVersion: snapshot.storage.k8s.io/v1\nkind: VolumeSnapshot\nmetadata: {name: %s, namespace: %s}\n"+
		"spec: {volumeSnapshotClassName: %s, source: {persistentVolumeClaimName: %s}}\n", s.name, tenant, string(s.class), s.of.name)
}

// takeSnapshots returns when they are ready to use.
func takeSnapshots(t *testing.T, claims ...claim) []snapshot {
	t.Helper()
	c := create(t, snapshotClass(unique("snapshots")))[0]
	snapshots := create(t, mapped(claims, func(of claim) snapshot { return snapshot{unique("snapshot"), c, of} })...)
	for _, s := range snapshots {
		awaitVolumes(t, s.String()+" to be ready", func() error {
			obj := &unstructured.Unstructured{}
			obj.SetAPIVersion("snapshot.storage.k8s.io/v1")
			obj.SetKind("VolumeSnapshot")
			if err := fetch(s.name, obj); err != nil {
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

func (s snapshot) restore() claim {
	return s.of.like("dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: " + s.name + "}")
}
