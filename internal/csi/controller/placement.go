package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/words"
)

// candidate is a pool that a class names.
type candidate struct {
	*v1alpha1.ZPool
	// topology is the labels of its node.
	topology labels.Set
	// lockedParent names the Dataset whose key the class's volumes would have, while that is not loaded.
	lockedParent string
	// hasSource is set for the pool of a clone's source. A cordon does not keep the clone out, since no other pool could have it.
	hasSource bool
}

func (c candidate) isCordoned() bool { return c.IsCordoned() && !c.hasSource }

func (c candidate) isReady() bool {
	return c.lockedParent == "" && meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.Ready)
}

func (c candidate) isIn(t *spec.Topology) bool {
	return labels.SelectorFromValidatedSet(t.GetSegments()).Matches(c.topology)
}

func available(pool *v1alpha1.ZPool) int64 {
	q, _ := resource.ParseQuantity(string(pool.Status.Capacity.Available)) // 0 until the agent reports
	return q.Value()
}

// candidates returns a class's pools by name. They are shared with the cache, and must not be changed.
func (s *service) candidates(ctx context.Context, c class) ([]candidate, error) {
	var list v1alpha1.ZPoolList
	if err := s.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, apiError(err)
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.ZPool) int { return strings.Compare(a.Name, b.Name) })
	var found []candidate
	var others []string
	for i := range list.Items {
		pool := &list.Items[i]
		if pool.DeletionTimestamp != nil {
			continue
		}
		if pool.Name != c.pool && (c.selector == nil || !c.selector.Matches(labels.Set(pool.Labels))) {
			others = append(others, pool.Name)
			continue
		}
		node := nodeMetadata()
		if err := s.client.Get(ctx, client.ObjectKey{Name: pool.Spec.NodeName}, node); client.IgnoreNotFound(err) != nil {
			return nil, apiError(err)
		}
		topology := labels.Merge(node.Labels, labels.Set{attach.NodeTopologyKey: v1alpha1.NodeLabelValue(pool.Spec.NodeName)})
		locked, err := lockedParent(pool.Name, c.parent, func(place string) ([]v1alpha1.Dataset, error) { return s.datasetsBy(ctx, byPlace, place) })
		if err != nil {
			return nil, err
		}
		found = append(found, candidate{ZPool: pool, topology: topology, lockedParent: locked})
	}
	// Not InvalidArgument, which the provisioner retries only slowly: objects may be applied in any order.
	switch {
	case len(found) > 0:
		return found, nil
	case c.selector != nil:
		return nil, status.Errorf(codes.FailedPrecondition,
			"no ZPool matches the poolSelector %q: label one (see `kubectl get zpools --show-labels`), or correct the StorageClass", c.selector)
	}
	return nil, status.Errorf(codes.FailedPrecondition, "there is no ZPool %s: apply it, or correct the parameter pool of the StorageClass (ZPools: %s)",
		c.pool, cmp.Or(listSome(others, ", "), "none"))
}

// lockedParent returns the name of the Dataset that a pool's new volumes would share a key with, if that is locked.
func lockedParent(pool, parent string, at func(place string) ([]v1alpha1.Dataset, error)) (string, error) {
	for place := pool + "/" + parent; strings.Contains(place, "/"); place = path.Dir(place) {
		nearest, err := at(place)
		switch {
		case err != nil:
			return "", err
		case len(nearest) == 0:
		case nearest[0].Status.Encryption.Key == v1alpha1.KeyLocked:
			return nearest[0].Name, nil
		default:
			return "", nil
		}
	}
	return "", nil
}

func listSome(items []string, separator string) string { return words.JoinFirst(items, separator, 5) }

func trashAdvice(pool *v1alpha1.ZPool) string {
	if pool.Status.Trash.Count == 0 {
		return ""
	}
	return fmt.Sprintf("; its trash holds %s, of which `kubectl zfs trash --purge NAME` frees an item", cmp.Or(pool.Status.Trash.Used, "0"))
}

// choosePool returns the roomiest pool in the most preferred place that has room. Reservations only order the pools:
// sparse volumes may overcommit one, and ZFS itself refuses a reservation that does not fit.
func choosePool(pools []candidate, topology *spec.TopologyRequirement, size int64, reserved map[string]int64) (candidate, error) {
	var fit []candidate
	var reasons []string
	// ResourceExhausted makes the scheduler try another node.
	code := codes.FailedPrecondition
	allowed := slices.Concat(topology.GetPreferred(), topology.GetRequisite())
	for _, pool := range pools {
		switch {
		case len(topology.GetRequisite()) > 0 && !slices.ContainsFunc(allowed, pool.isIn):
			reasons = append(reasons, fmt.Sprintf("ZPool %s is on node %s, and a local volume must be on its pod's node (run the pod there, or use a network protocol)", pool.Name, pool.Spec.NodeName))
			code = codes.ResourceExhausted
		case pool.isCordoned():
			reasons = append(reasons, fmt.Sprintf("ZPool %s is cordoned (use a StorageClass with another pool, or remove its annotation %s)", pool.Name, v1alpha1.CordonedAnnotation))
			code = codes.ResourceExhausted
		case pool.lockedParent != "":
			reasons = append(reasons, fmt.Sprintf("in ZPool %s the key of Dataset %s is not loaded (see its status)", pool.Name, pool.lockedParent))
		case !pool.isReady():
			reasons = append(reasons, fmt.Sprintf("ZPool %s is not ready (%s)", pool.Name, statusMessage(pool.ZPool)))
		case available(pool.ZPool) < size:
			reasons = append(reasons, fmt.Sprintf("ZPool %s is too full, with %s available (ask for less, or free space in the pool%s)",
				pool.Name, cmp.Or(pool.Status.Capacity.Available, "0"), trashAdvice(pool.ZPool)))
			code = codes.ResourceExhausted
		default:
			fit = append(fit, pool)
		}
	}
	if len(fit) == 0 {
		return candidate{}, status.Errorf(code, "no pool can take %s: %s", quantity(size), listSome(reasons, "; "))
	}
	rank := func(pool candidate) int {
		if i := slices.IndexFunc(topology.GetPreferred(), pool.isIn); i >= 0 {
			return i
		}
		return len(topology.GetPreferred())
	}
	room := func(pool candidate) int64 { return available(pool.ZPool) - reserved[pool.Name] }
	return slices.MinFunc(fit, func(a, b candidate) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(room(b), room(a))) }), nil
}

// reservationTTL is how long a new volume counts against its pool, whose status lags.
const reservationTTL = time.Minute

// reservations counts new volumes against their pools, so that a burst of them is spread. It reserves nothing in ZFS.
type reservations struct {
	mu       sync.Mutex
	byVolume map[string]reservation
}

type reservation struct {
	pool    string
	bytes   int64
	created time.Time
}

// reserve chooses a volume's pool, and counts the volume against it.
func (p *reservations) reserve(volume string, pools []candidate, topology *spec.TopologyRequirement, size int64) (candidate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.byVolume, func(name string, old reservation) bool {
		return name == volume || time.Since(old.created) > reservationTTL
	})
	reserved := map[string]int64{}
	for _, recent := range p.byVolume {
		reserved[recent.pool] += recent.bytes
	}
	pool, err := choosePool(pools, topology, size, reserved)
	if err != nil {
		return pool, err
	}
	if p.byVolume == nil {
		p.byVolume = map[string]reservation{}
	}
	p.byVolume[volume] = reservation{pool: pool.Name, bytes: size, created: time.Now()}
	return pool, nil
}

func (p *reservations) release(volume string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.byVolume, volume)
}

// GetCapacity returns the space available in a class's pools.
func (s *service) GetCapacity(ctx context.Context, req *spec.GetCapacityRequest) (*spec.GetCapacityResponse, error) {
	var pools []candidate
	c, err := parseClass(req.GetParameters())
	if err == nil {
		pools, err = s.candidates(ctx, c)
	}
	if err != nil && !isFinal(err) {
		return nil, err
	}
	pools = slices.DeleteFunc(pools, func(pool candidate) bool {
		return !pool.isReady() || pool.isCordoned() || available(pool.ZPool) < minSize[zfsFilesystem]
	})
	if len(pools) == 0 {
		// The class can give no volume anywhere. The scheduler goes by the maximum size, so this lets
		// a claim through to CreateVolume, whose refusal becomes an Event on the claim that says why.
		return &spec.GetCapacityResponse{MaximumVolumeSize: wrapperspb.Int64(maxSize)}, nil
	}
	if capabilities := req.GetVolumeCapabilities(); len(capabilities) > 0 {
		if _, err := volumeTypeFor(c.protocol, capabilities); err != nil {
			pools = nil
		}
	}
	var total, largest int64
	for _, pool := range pools {
		if c.protocol != v1alpha1.Local || pool.isIn(req.GetAccessibleTopology()) {
			room := available(pool.ZPool)
			total, largest = total+room, max(largest, room)
		}
	}
	return &spec.GetCapacityResponse{AvailableCapacity: total, MaximumVolumeSize: wrapperspb.Int64(largest)}, nil
}
