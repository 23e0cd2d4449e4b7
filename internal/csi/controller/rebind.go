package controller

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/inspect"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// stray is a volume of the order's claim that no PersistentVolume owns.
type stray struct {
	v1alpha1.FoundDataset
	pool *v1alpha1.ZPool
	// id is the name that its Dataset has or had.
	id string
}

// rebind returns the volume that an earlier claim of the order's name had, once it is usable, or nil if there is certainly none.
// The volume keeps its Dataset's name, and so its identity. Whatever goes wrong, it is never deleted.
func (s *service) rebind(ctx context.Context, o order) (*v1alpha1.Dataset, error) {
	if !o.rebind || o.claim.Name == "" {
		return nil, nil
	}
	// An earlier request has found none.
	if d, err := find[v1alpha1.Dataset](ctx, s.server, o.id); d != nil || err != nil {
		return nil, err
	}
	strays, err := s.strays(ctx, o)
	if err == nil {
		err = s.checkStillWanted(ctx, o)
	}
	if err != nil || len(strays) == 0 {
		return nil, err
	}
	if len(strays) > 1 {
		var names []string
		for _, one := range strays {
			names = append(names, one.pool.Name+"/"+one.Path)
		}
		return nil, status.Errorf(codes.FailedPrecondition,
			"rebind found %d volumes that claims of this name had (%s): choose one with `kubectl zfs recover`", len(strays), listSome(names, ", "))
	}
	d, err := o.redraft(strays[0])
	if err != nil {
		return nil, err
	}
	if d, err = ensure(ctx, s, d); err != nil {
		return nil, err
	}
	if d, err = await(ctx, s, d, func(d *v1alpha1.Dataset) bool { return isSettled(d) || holds(d, v1alpha1.Stalled) != nil }); err != nil {
		return nil, err
	}
	if !isSettled(d) {
		return nil, stallError(holds(d, v1alpha1.Stalled))
	}
	if wantedSize(d) < o.size.GetRequiredBytes() {
		if d, err = s.grow(ctx, d, o.size); err != nil {
			return nil, err
		}
	}
	if err := s.export(ctx, d); err != nil {
		return nil, err
	}
	return d, s.checkStillWanted(ctx, o)
}

// checkStillWanted refuses an order whose PersistentVolume would never bind, since Kubernetes would delete that with its data.
func (s *service) checkStillWanted(ctx context.Context, o order) error {
	pvc, err := s.readClaim(ctx, o.claim)
	if err != nil {
		return err
	}
	// The provisioner names a volume after its claim's UID, and goes on asking for a claim that is gone.
	if pvc.UID == "" || !strings.HasSuffix(o.claim.VolumeName, string(pvc.UID)) || pvc.DeletionTimestamp != nil || pvc.Spec.VolumeName != "" {
		return status.Error(codes.FailedPrecondition, "the claim that asked for this volume is gone, or has another")
	}
	var volumes corev1.PersistentVolumeList
	if err := s.server.List(ctx, &volumes); err != nil {
		return apiError(err)
	}
	for _, pv := range volumes.Items {
		if ref := pv.Spec.ClaimRef; ref != nil && pv.Name != o.claim.VolumeName &&
			ref.Namespace == pvc.Namespace && ref.Name == pvc.Name && (ref.UID == "" || ref.UID == pvc.UID) {
			return status.Errorf(codes.FailedPrecondition, "PersistentVolume %s is reserved for this claim: delete it if it does not bind", pv.Name)
		}
	}
	return nil
}

// strays asks every pool that the class allows. One that cannot answer may have the volume, so then the claim waits.
func (s *service) strays(ctx context.Context, o order) (strays []stray, _ error) {
	pools, err := s.candidates(ctx, o.class)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	for _, pool := range pools {
		if !meta.IsStatusConditionTrue(pool.Status.Conditions, v1alpha1.Ready) {
			return nil, status.Errorf(codes.FailedPrecondition,
				"rebind cannot look for this claim's earlier volume in ZPool %s, which is not ready (%s)", pool.Name, obstacle(pool.ZPool))
		}
		found, err := inspect.Pool(ctx, s.server, pool.Name, v1alpha1.Query{Subject: v1alpha1.InspectVolumes, Claim: o.claim.Namespace + "/" + o.claim.Name})
		if err != nil {
			return nil, status.Errorf(codes.Unavailable, "rebind cannot look for this claim's earlier volume in ZPool %s: %v", pool.Name, err)
		}
		for _, volume := range found.Datasets {
			id, marked := zfs.Owner(volume.Owner).Dataset()
			if !marked || volume.Trash != nil {
				continue
			}
			one := stray{volume, pool.ZPool, id}
			if free, err := s.isOwnerless(ctx, one); err != nil {
				return nil, err
			} else if free {
				strays = append(strays, one)
			}
		}
	}
	return strays, nil
}

// isOwnerless asks the API server, since a PersistentVolume that the cache missed would give the data to two claims.
func (s *service) isOwnerless(ctx context.Context, one stray) (bool, error) {
	d, err := find[v1alpha1.Dataset](ctx, s.server, one.id)
	switch {
	case err != nil:
		return false, err
	case d != nil && d.DeletionTimestamp != nil:
		return false, status.Errorf(codes.Aborted, "Dataset %s, which a claim of this name had, is being deleted", d.Name)
	case d != nil && (d.Spec.Claim == nil || d.Spec.Pool != one.pool.Name || d.PathInPool() != one.Path),
		d != nil && (d.Spec.Claim.Namespace != one.Claim.Namespace || d.Spec.Claim.Name != one.Claim.Name):
		return false, nil
	}
	var volumes corev1.PersistentVolumeList
	if err := s.server.List(ctx, &volumes); err != nil {
		return false, apiError(err)
	}
	return !slices.ContainsFunc(volumes.Items, func(pv corev1.PersistentVolume) bool { return hasHandle(pv, one.id) }), nil
}

// redraft returns the Dataset that takes a stray up for the order.
func (o order) redraft(one stray) (*v1alpha1.Dataset, error) {
	had := one.Claim
	if had.Protocol != o.protocol || (one.Volume != nil) != o.layout.isZvol() || (had.FSType != "" && had.FSType != string(o.layout)) {
		return nil, status.Errorf(codes.FailedPrecondition,
			"rebind found %s/%s, a %s over %s, and this claim asks for %s over %s: use the StorageClass and volumeMode that it had",
			one.pool.Name, one.Path, strings.TrimSpace(had.FSType+" "+kindName(one.Volume != nil)), had.Protocol, o.layout, o.protocol)
	}
	from := origin{bytes: had.Bytes}
	if one.Volume != nil {
		from.blockBytes = one.Volume.BlockBytes
	}
	// Whether it may be formatted is on the zvol, and not for a new claim to say.
	o.snapshot, o.claim.Format = "", false
	d, err := o.draft(from)
	if err != nil {
		return nil, err
	}
	d.ObjectMeta = routed(one.id, v1alpha1.NodeLabelValue(one.pool.Spec.NodeName))
	d.Spec.Pool, d.Spec.Path = one.pool.Name, one.Path
	return d, nil
}
