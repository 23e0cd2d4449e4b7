package zpoolset

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// These annotations list the keys that the set has put on a pool, so that it takes back those and no others.
const (
	ownedLabels      = "zfs-operator.io/set-labels"
	ownedAnnotations = "zfs-operator.io/set-annotations"
)

// poolName is the name of the ZPool that a set makes for a node.
func poolName(set, node string) string {
	name := set + "-" + node
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	return fmt.Sprintf("%s-%.8x", strings.TrimRight(name[:200], ".-"), sha256.Sum256([]byte(name)))
}

// applyTemplate gives the pool what the set says, in memory. Its node and its import stay its own.
func applyTemplate(pool *v1alpha1.ZPool, set *v1alpha1.ZPoolSet) {
	template := set.Spec.Template.DeepCopy()
	pool.Spec.PoolSettings = template.Spec
	pool.Spec.PoolName = set.ZFSName()

	annotations := v1alpha1.TemplateEntries{}
	maps.Copy(annotations, template.Metadata.Annotations)
	// Only its own id, so that approving one pool's plan writes to no other.
	if plan := pool.Status.Plan; plan != nil && v1alpha1.Approves(set, plan.ID) {
		annotations[v1alpha1.ApproveAnnotation] = v1alpha1.TemplateValue(plan.ID)
	}
	if pool.Labels == nil {
		pool.Labels = map[string]string{}
	}
	if pool.Annotations == nil {
		pool.Annotations = map[string]string{}
	}
	replaceOwnedKeys(pool, pool.Labels, template.Metadata.Labels, ownedLabels)
	replaceOwnedKeys(pool, pool.Annotations, annotations, ownedAnnotations)
	pool.Labels[v1alpha1.SetLabel] = set.Name
}

// replaceOwnedKeys replaces the entries that the pool's annotation record lists by the wanted ones.
func replaceOwnedKeys(pool *v1alpha1.ZPool, entries map[string]string, wanted v1alpha1.TemplateEntries, record string) {
	for key := range strings.SplitSeq(pool.Annotations[record], ",") {
		delete(entries, key)
	}
	delete(pool.Annotations, record)
	for key, value := range wanted {
		entries[key] = string(value)
	}
	if len(wanted) > 0 {
		pool.Annotations[record] = strings.Join(slices.Sorted(maps.Keys(wanted)), ",")
	}
}
