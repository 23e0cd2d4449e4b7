package controller

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/zfs-operator/zfs-operator/api/inspect"
	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// newVolumeAnnotation, set to "true" on a claim, gives it a new volume although one of its name is on the disks.
const newVolumeAnnotation = "zfs-operator.io/new-volume"

// orphan is a volume of the request's claim that no PersistentVolume owns.
type orphan struct {
	v1alpha1.FoundDataset
	pool *v1alpha1.ZPool
	// id is the name that its Dataset has or had, and hasDataset says that it has one.
	id         string
	hasDataset bool
}

// rebind returns the volume that an earlier claim of the request's name had, once it is usable, or nil if there is certainly none.
// Unless the class says rebind, such a volume only keeps the claim waiting: its application must not start on an empty one.
// The volume keeps its Dataset's name, and so its identity. Whatever goes wrong, it is never deleted.
func (s *service) rebind(ctx context.Context, r volumeRequest) (*v1alpha1.Dataset, error) {
	// A claim that names a VolumeSnapshot asks for that data, and no later.
	if r.claim.Name == "" || r.wantsNewVolume || (r.snapshot != "" && r.cloneOf == "") || r.existing != "" {
		return nil, nil
	}
	pools, err := s.poolsToSearch(ctx, r)
	if len(pools) == 0 {
		return nil, err
	}
	// An earlier request has found none.
	if d, err := getOrNil[v1alpha1.Dataset](ctx, s.apiReader, r.id); d != nil || err != nil {
		return nil, err
	}
	orphans, err := s.findOrphans(ctx, r, pools)
	if err == nil {
		// Also without an orphan, since kubectl zfs recover may just have given it a PersistentVolume.
		err = s.checkClaimPending(ctx, r)
	}
	if err != nil || len(orphans) == 0 {
		return nil, err
	}
	if !r.rebind {
		claim := r.claim.Namespace + "/" + r.claim.Name
		return nil, status.Errorf(codes.FailedPrecondition,
			"%s/%s has the data of an earlier claim of this name, and no PersistentVolume: take it up with `kubectl zfs recover %s`, "+
				"or start empty with `kubectl annotate pvc --namespace %s %s %s=true`",
			orphans[0].pool.Name, orphans[0].Path, claim, r.claim.Namespace, r.claim.Name, newVolumeAnnotation)
	}
	if len(orphans) > 1 {
		var names []string
		for _, one := range orphans {
			names = append(names, one.pool.Name+"/"+one.Path)
		}
		return nil, status.Errorf(codes.FailedPrecondition,
			"rebind found %d volumes that claims of this name had (%s): choose one with `kubectl zfs recover`", len(orphans), listSome(names, ", "))
	}
	d, err := r.datasetForOrphan(orphans[0])
	if err != nil {
		return nil, err
	}
	if d, err = createOrGet(ctx, s, d); err != nil {
		return nil, err
	}
	if d, err = waitFor(ctx, s, d, func(d *v1alpha1.Dataset) bool { return isUsable(d) || trueCondition(d, v1alpha1.Stalled) != nil }); err != nil {
		return nil, err
	}
	if !isUsable(d) {
		return nil, stallError(trueCondition(d, v1alpha1.Stalled))
	}
	if wantedSize(d) < r.size.GetRequiredBytes() {
		if d, err = s.expand(ctx, d, r.size); err != nil {
			return nil, err
		}
	}
	if err := s.ensureExport(ctx, d); err != nil {
		return nil, err
	}
	return d, s.checkClaimPending(ctx, r)
}

// checkClaimPending refuses a request whose PersistentVolume would never bind, since Kubernetes would delete that with its data.
func (s *service) checkClaimPending(ctx context.Context, r volumeRequest) error {
	pvc, err := s.readClaim(ctx, r.claim)
	if err != nil {
		return err
	}
	// The provisioner names a volume after its claim's UID, and goes on asking for a claim that is gone.
	if pvc.UID == "" || !strings.HasSuffix(r.claim.VolumeName, string(pvc.UID)) || pvc.DeletionTimestamp != nil || pvc.Spec.VolumeName != "" {
		return status.Error(codes.FailedPrecondition, "the claim that asked for this volume is gone, or has another")
	}
	var volumes corev1.PersistentVolumeList
	if err := s.apiReader.List(ctx, &volumes); err != nil {
		return apiError(err)
	}
	for _, pv := range volumes.Items {
		if ref := pv.Spec.ClaimRef; ref != nil && pv.Name != r.claim.VolumeName &&
			ref.Namespace == pvc.Namespace && ref.Name == pvc.Name && (ref.UID == "" || ref.UID == pvc.UID) {
			return status.Errorf(codes.FailedPrecondition, "PersistentVolume %s is reserved for this claim: delete it if it does not bind", pv.Name)
		}
	}
	return nil
}

// poolsToSearch returns the class's pools that may have an orphan of the request's claim. Under rebind that is all.
// Otherwise it goes by the cache, so that an ordinary claim costs no search.
func (s *service) poolsToSearch(ctx context.Context, r volumeRequest) ([]candidate, error) {
	// The Datasets come first: by the time that a retained one is gone, its pool counts it as an orphan.
	datasets, err := s.datasetsBy(ctx, byClaim, r.claim.Namespace+"/"+r.claim.Name)
	if err != nil {
		return nil, err
	}
	retained := slices.DeleteFunc(datasets, func(d v1alpha1.Dataset) bool { return d.Name == r.id || d.Spec.DeletionPolicy.Deletes() })
	pools, err := s.candidatesWithMoved(ctx, r.class, retained)
	if isFinal(err) && (!r.rebind || r.cloneOf != "") {
		// Placing the volume says so, unless an earlier request has made it, or its source has moved.
		return nil, nil
	}
	if err != nil || r.rebind {
		return pools, err
	}
	anyReady := slices.ContainsFunc(pools, candidate.isReady)
	return slices.DeleteFunc(pools, func(pool candidate) bool {
		// In a new cluster, the pools report one after the other.
		unread := anyReady && pool.Status.GUID == "" && !meta.IsStatusConditionTrue(pool.Status.Conditions, v1alpha1.Stalled)
		return !unread && pool.Status.OrphanedVolumes == 0 && !slices.ContainsFunc(retained, func(d v1alpha1.Dataset) bool { return d.CurrentPool() == pool.Name })
	}), nil
}

// findOrphans asks each pool for the claim's earlier volumes. One that cannot answer may have such a volume, so then the claim waits.
func (s *service) findOrphans(ctx context.Context, r volumeRequest, pools []candidate) (orphans []orphan, _ error) {
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	agents := inspect.Client{API: s.apiReader, Timeout: maxWait}
	for _, pool := range pools {
		if !meta.IsStatusConditionTrue(pool.Status.Conditions, v1alpha1.Ready) {
			return nil, status.Errorf(codes.FailedPrecondition,
				"the driver cannot look for this claim's earlier volume in ZPool %s, which is not ready (%s)", pool.Name, statusMessage(pool.ZPool))
		}
		found, err := agents.VolumesOfClaim(ctx, pool.Name, r.claim.Namespace+"/"+r.claim.Name)
		if err != nil {
			return nil, status.Errorf(codes.Unavailable, "the driver cannot look for this claim's earlier volume in ZPool %s: %v", pool.Name, err)
		}
		for _, volume := range found {
			id, marked := zfs.Owner(volume.Owner).Dataset()
			if !marked || volume.Trash != nil {
				continue
			}
			one := orphan{FoundDataset: volume, pool: pool.ZPool, id: id}
			// A clone that is asked for again in the same cluster is to be made again. In a new one, the claim is the same as before.
			if free, err := s.isOrphan(ctx, &one); err != nil {
				return nil, err
			} else if free && (r.cloneOf == "" || !one.hasDataset) {
				orphans = append(orphans, one)
			}
		}
	}
	return orphans, nil
}

// isOrphan reports whether no PersistentVolume owns a volume. It reads past the cache, since a miss would give the data to two claims.
func (s *service) isOrphan(ctx context.Context, one *orphan) (bool, error) {
	d, err := getOrNil[v1alpha1.Dataset](ctx, s.apiReader, one.id)
	switch one.hasDataset = d != nil; {
	case err != nil:
		return false, err
	case d != nil && d.Annotations[unboundAnnotation] != "":
		// No pod has ever had it.
		return false, nil
	case d != nil && d.DeletionTimestamp != nil:
		return false, status.Errorf(codes.Aborted, "Dataset %s, which a claim of this name had, is being deleted", d.Name)
	case d != nil && (d.Spec.Claim == nil || d.CurrentPool() != one.pool.Name || d.PathInPool() != one.Path),
		d != nil && (d.Spec.Claim.Namespace != one.Claim.Namespace || d.Spec.Claim.Name != one.Claim.Name):
		return false, nil
	}
	volumes, err := s.persistentVolumesOf(ctx, one.id)
	return err == nil && len(volumes) == 0, err
}

// datasetForOrphan returns the Dataset that gives an orphan to the request.
func (r volumeRequest) datasetForOrphan(one orphan) (*v1alpha1.Dataset, error) {
	had := one.Claim
	if had.Protocol != r.protocol || (one.Volume != nil) != r.volumeType.isZvol() || (had.FSType != "" && had.FSType != string(r.volumeType)) {
		return nil, status.Errorf(codes.FailedPrecondition,
			"rebind found %s/%s, a %s over %s, and this claim asks for %s over %s: use the StorageClass and volumeMode that it had",
			one.pool.Name, one.Path, strings.TrimSpace(had.FSType+" "+kindName(one.Volume != nil)), had.Protocol, r.volumeType, r.protocol)
	}
	from := origin{bytes: had.Bytes}
	if one.Volume != nil {
		from.blockBytes = one.Volume.BlockBytes
	}
	// Whether it may be formatted is on the zvol, and not for a new claim to say.
	r.snapshot, r.claim.Format = "", false
	d, err := r.newDataset(from)
	if err != nil {
		return nil, err
	}
	d.ObjectMeta = routedMeta(one.id, v1alpha1.NodeLabelValue(one.pool.Spec.NodeName))
	d.Spec.Pool, d.Spec.Path = one.pool.Name, one.Path
	return d, nil
}
