package controller

import (
	"cmp"
	"context"
	"strings"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
)

func (s *service) CreateVolume(ctx context.Context, req *spec.CreateVolumeRequest) (*spec.CreateVolumeResponse, error) {
	o, err := parseOrder(req)
	if err != nil {
		return nil, err
	}
	leave, err := s.busyVolumes.Enter(o.id)
	if err != nil {
		return nil, err
	}
	defer leave()

	pvc, err := s.readClaim(ctx, o.claim)
	if err != nil {
		return nil, err
	}
	o.claim.StorageClass = *cmp.Or(pvc.Spec.StorageClassName, new(""))
	// The provisioner names a volume after its claim's UID, and goes on asking for a claim that is gone.
	if o.claim.Name != "" {
		o.claimUID = types.UID(strings.TrimPrefix(claimUID.FindString(o.claim.VolumeName), "-"))
	}
	o.startAnew = pvc.UID == o.claimUID && strings.EqualFold(pvc.Annotations[newVolumeAnnotation], "true")
	d, err := s.rebind(ctx, o)
	if d == nil && err == nil {
		d, err = s.provide(ctx, o)
	}
	failed := isFinal(err) && status.Code(err) != codes.AlreadyExists
	if failed {
		s.promises.forget(o.id)
	}
	if o.cloneOf != "" && (err == nil || failed) {
		// If this fails its error comes first, so that the provisioner calls again.
		if err := s.dropCloneSnapshot(ctx, o.id); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, err
	}
	volume := describeVolume(d)
	volume.ContentSource = req.GetVolumeContentSource()
	return &spec.CreateVolumeResponse{Volume: volume}, nil
}

// readClaim has what no request has, such as the StorageClass. It returns the zero value if there is no such claim.
func (s *service) readClaim(ctx context.Context, claim v1alpha1.Claim) (pvc corev1.PersistentVolumeClaim, _ error) {
	if claim.Name == "" {
		return pvc, nil
	}
	err := s.server.Get(ctx, client.ObjectKey{Namespace: claim.Namespace, Name: claim.Name}, &pvc)
	return pvc, apiError(client.IgnoreNotFound(err))
}

// provide returns the order's Dataset once it is usable. A final error leaves nothing behind.
func (s *service) provide(ctx context.Context, o order) (*v1alpha1.Dataset, error) {
	d, err := s.obtain(ctx, o)
	if err != nil {
		return nil, err
	}
	if difference := o.difference(d); difference != "" {
		return nil, status.Errorf(codes.AlreadyExists, "Dataset %s exists with another %s", d.Name, difference)
	}
	if err := s.keep(ctx, d, d.Spec.DeletionPolicy); err != nil {
		return nil, err
	}
	d, err = await(ctx, s, d, func(d *v1alpha1.Dataset) bool {
		return d.DeletionTimestamp != nil || isUsable(d) || (holds(d, v1alpha1.Stalled) != nil && d.Status.GUID == "")
	})
	switch {
	case err != nil:
		return nil, err
	case d.DeletionTimestamp != nil:
		return nil, status.Errorf(codes.Aborted, "Dataset %s is being deleted", d.Name)
	case !isUsable(d):
		return nil, abandon(ctx, s, d)
	}
	return d, s.export(ctx, d)
}

// obtain finds or creates the Dataset. A first request costs one call to the API server.
func (s *service) obtain(ctx context.Context, o order) (*v1alpha1.Dataset, error) {
	d, err := find[v1alpha1.Dataset](ctx, s.client, o.id)
	if d != nil || o.cloneOf != "" {
		d, err = find[v1alpha1.Dataset](ctx, s.server, o.id)
	}
	if err != nil || (d != nil && d.DeletionTimestamp == nil) {
		return d, err
	}
	if d != nil {
		if err := awaitGone(ctx, s, d); err != nil {
			return nil, err
		}
	}
	if d, err = s.plan(ctx, o); err == nil {
		return ensure(ctx, s, d)
	}
	// An earlier request may have made it, unseen by the cache, and used up the room.
	if d, readErr := find[v1alpha1.Dataset](ctx, s.server, o.id); d != nil || readErr != nil {
		return d, readErr
	}
	return nil, err
}

func (s *service) plan(ctx context.Context, o order) (*v1alpha1.Dataset, error) {
	var from origin
	var err error
	if o.cloneOf != "" {
		from, err = s.cloneOrigin(ctx, o)
	} else if o.snapshot != "" {
		from, err = s.snapshotOrigin(ctx, o.snapshot)
	}
	if err != nil {
		return nil, err
	}
	return s.place(ctx, o, from)
}

func (s *service) place(ctx context.Context, o order, from origin) (*v1alpha1.Dataset, error) {
	d, err := o.draft(from)
	if err != nil {
		return nil, err
	}
	pools, err := s.candidates(ctx, o.class)
	if err != nil {
		return nil, err
	}
	if pools, err = from.eligible(pools); err != nil {
		return nil, err
	}
	pool, err := s.promises.place(o.id, pools, o.where, wantedSize(d))
	if err != nil {
		return nil, err
	}
	return d, o.settle(d, pool.ZPool)
}

// abandon deletes an object that stalled before it came to exist, and returns the cause as a final error.
func abandon[T any, P interface {
	object[T]
	v1alpha1.Object
}](ctx context.Context, s *service, obj P) error {
	cause := stallError(holds(obj, v1alpha1.Stalled))
	if err := s.discard(ctx, obj); err != nil {
		return err
	}
	// The deletion finishes by itself. Waiting only spares the next attempt from meeting it.
	_ = awaitGone[T](ctx, s, obj)
	return cause
}

// export gives a volume the ZVolExport that its protocol needs. It admits nobody until a node attaches.
func (s *service) export(ctx context.Context, d *v1alpha1.Dataset) error {
	protocol := d.Spec.Claim.Protocol
	if protocol != v1alpha1.ISCSI && protocol != v1alpha1.NVMeTCP {
		return nil
	}
	e, err := ensure(ctx, s, &v1alpha1.ZVolExport{
		ObjectMeta: routed(d.Name, d.Labels[v1alpha1.NodeLabel]),
		Spec:       v1alpha1.ZVolExportSpec{Dataset: d.Name, Protocol: string(protocol)},
	})
	// No error is final, now that the Dataset exists.
	switch {
	case err != nil:
		return status.Error(codes.Unavailable, status.Convert(err).Message())
	case e.Spec.Dataset != d.Name || e.Transport() != protocol || e.DeletionTimestamp != nil:
		return status.Errorf(codes.Aborted, "another ZVolExport has the name %s: delete it", e.Name)
	}
	return nil
}

func describeVolume(d *v1alpha1.Dataset) *spec.Volume {
	volume := &spec.Volume{VolumeId: d.Name, CapacityBytes: wantedSize(d)}
	if d.Spec.Claim.Protocol == v1alpha1.Local {
		volume.AccessibleTopology = []*spec.Topology{{Segments: map[string]string{attach.PoolTopologyKey(d.Spec.Pool): "true"}}}
	}
	return volume
}
