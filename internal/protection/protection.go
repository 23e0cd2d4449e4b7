// Package protection finds the data that one mistake or one lost machine would cost. Its functions are pure.
package protection

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// Lack is one kind of gap, as v1alpha1.UnprotectedAnnotation spells it.
type Lack string

// The kinds.
const (
	// Snapshots: no SnapshotPolicy takes it.
	Snapshots Lack = "snapshots"
	// Copy: no Replication has brought it off its node.
	Copy Lack = "copy"
	// Key: its key, or its backups' passphrase, is not known to be anywhere but in a Secret.
	Key Lack = "key"
)

// Gap is what one object's data lacks.
type Gap struct {
	Lack Lack
	// Kind is Dataset, or for a key also ZPool or Replication. Secret has that key.
	Kind, Name, Secret string
}

// Cluster has the objects that protect, and are protected.
type Cluster struct {
	Pools        []v1alpha1.ZPool
	Datasets     []v1alpha1.Dataset
	Policies     []v1alpha1.SnapshotPolicy
	Replications []v1alpha1.Replication
}

func intends(annotations map[string]string, lack Lack) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(annotations[v1alpha1.UnprotectedAnnotation]), ","), func(word string) bool {
		word = strings.TrimSpace(word)
		return word == "true" || word == string(lack)
	})
}

// Gaps returns those that no annotation says are intended.
func (c Cluster) Gaps() (gaps []Gap) {
	pools, byPath := map[string]*v1alpha1.ZPool{}, map[string]*v1alpha1.Dataset{}
	for i := range c.Pools {
		p := &c.Pools[i]
		if pools[p.Name] = p; p.Status.Encryption.SecretName != "" && !intends(p.Annotations, Key) {
			gaps = append(gaps, Gap{Key, "ZPool", p.Name, p.Status.Encryption.SecretName})
		}
	}
	for _, r := range c.Replications {
		if r.Spec.Target.S3 != nil && !intends(r.Annotations, Key) {
			gaps = append(gaps, Gap{Key, "Replication", r.Name, r.Spec.Target.S3.SecretName})
		}
	}
	for i := range c.Datasets {
		byPath[c.Datasets[i].Place()] = &c.Datasets[i]
	}
	covered := c.coverage(pools)
	for i := range c.Datasets {
		d := &c.Datasets[i]
		pool := cmp.Or(pools[d.CurrentPool()], &v1alpha1.ZPool{})
		for _, lack := range []Lack{Snapshots, Copy, Key} {
			switch {
			case d.Status.GUID == "" || intends(d.Annotations, lack) || intends(pool.Annotations, lack):
			case lack == Key && d.Spec.Encryption != nil:
				gaps = append(gaps, Gap{lack, "Dataset", d.Name, d.Spec.Encryption.SecretName})
			case lack != Key && !isCovered(d, lack, covered, byPath):
				gaps = append(gaps, Gap{Lack: lack, Kind: "Dataset", Name: d.Name})
			}
		}
	}
	return gaps
}

// isCovered reports whether a Dataset is protected itself, or as the child of one that is.
func isCovered(d *v1alpha1.Dataset, lack Lack, covered map[cover]reach, byPath map[string]*v1alpha1.Dataset) bool {
	for place := d.Place(); place != "."; place = path.Dir(place) {
		if above := byPath[place]; above != nil {
			if how := covered[cover{lack, above.Name}]; how == withChildren || (how == alone && above == d) {
				return true
			}
		}
	}
	return false
}

type cover struct {
	lack    Lack
	dataset string
}

type reach int

const (
	alone reach = iota + 1
	withChildren
)

// coverage returns how far the protection of each Dataset reaches.
func (c Cluster) coverage(pools map[string]*v1alpha1.ZPool) map[cover]reach {
	covered, nodes := map[cover]reach{}, map[string]string{}
	add := func(lack Lack, dataset string, by v1alpha1.Selection) {
		how := alone
		if by.WithChildren() {
			how = withChildren
		}
		covered[cover{lack, dataset}] = max(covered[cover{lack, dataset}], how)
	}
	nodeOf := func(pool string) string { return cmp.Or(pools[pool], &v1alpha1.ZPool{}).Spec.NodeName }
	for i := range c.Datasets {
		d := &c.Datasets[i]
		nodes[d.Name] = nodeOf(d.CurrentPool())
		for j := range c.Policies {
			if p := &c.Policies[j]; d.IsSelectedBy(p) {
				add(Snapshots, d.Name, p.Spec.Selection)
			}
		}
	}
	for _, r := range c.Replications {
		for _, copied := range r.Status.Copies {
			if copied.SyncedTo != nil && (r.Spec.Target.Pool == "" || nodeOf(r.Spec.Target.Pool) != nodes[copied.Dataset]) {
				add(Copy, copied.Dataset, r.Spec.Selection)
			}
		}
	}
	return covered
}
