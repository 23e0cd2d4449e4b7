package base

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

const (
	leaseSeconds = 40
	renewEvery   = 10 * time.Second
)

// RenewLease renews the Lease by which the manager knows that this agent is alive, until ctx ends.
func (a *Agent) RenewLease(ctx context.Context) error {
	var lease *coordinationv1.Lease
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		attempt, cancel := context.WithTimeout(ctx, renewEvery)
		defer cancel()
		var err error
		if lease, err = a.renew(attempt, lease); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Info("cannot renew the Lease", "cause", err.Error())
		}
	}, renewEvery)
	return nil
}

// renew takes the Lease as last written, or nil to read it.
func (a *Agent) renew(ctx context.Context, lease *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	if lease == nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: a.Namespace, Name: "agent-" + a.NodeName}}
		if err := a.Live.Get(ctx, client.ObjectKeyFromObject(lease), lease); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	metav1.SetMetaDataLabel(&lease.ObjectMeta, v1alpha1.NodeLabel, v1alpha1.NodeLabelValue(a.NodeName))
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: new(a.NodeName), LeaseDurationSeconds: new(int32(leaseSeconds)), RenewTime: new(metav1.NowMicro()),
	}
	var err error
	if lease.ResourceVersion == "" {
		err = a.Client.Create(ctx, lease)
	} else {
		err = a.Client.Update(ctx, lease)
	}
	if err != nil {
		return nil, err
	}
	return lease, nil
}
