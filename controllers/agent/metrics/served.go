package metrics

import (
	"context"
	"errors"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/controllers/internal/scrape"
)

var (
	shareUp          = scrape.Gauge("share_up", "Whether a Dataset's NFS or SMB share is served.", "name", "protocol")
	exportUp         = scrape.Gauge("export_up", "Whether a ZVolExport is served.", "name", "protocol")
	exportInitiators = scrape.Gauge("export_connected_initiators", "The initiators that a ZVolExport's status lists as connected.", "name", "protocol")
	keyState         = scrape.Gauge("key_state", "1 for the state of a key: Loaded, AtRisk, Unmanaged or Locked.", "kind", "name", "root", "state")
	planWaiting      = scrape.Gauge("plan_waiting", "1 for an object whose plan waits for approval.", "kind", "name")
)

func (n collector) shares(ctx context.Context, s *scrape.Samples) error {
	var datasets v1alpha1.DatasetList
	var exports v1alpha1.ZVolExportList
	err := errors.Join(n.Client.List(ctx, &datasets, shared), n.Client.List(ctx, &exports, shared))
	for i := range datasets.Items {
		d := &datasets.Items[i]
		if d.Spec.NFS != nil {
			s.Add(shareUp, scrape.Bool(outcome.IsReady(d) && len(d.Status.NFS) > 0), d.Name, "nfs")
		}
		if d.Spec.SMB != nil {
			s.Add(shareUp, scrape.Bool(outcome.IsReady(d) && len(d.Status.SMB) > 0), d.Name, "smb")
		}
	}
	for i := range exports.Items {
		e := &exports.Items[i]
		s.Add(exportUp, scrape.Bool(outcome.IsReady(e)), e.Name, string(e.Transport()))
		s.Add(exportInitiators, float64(len(e.Status.ConnectedInitiators)), e.Name, string(e.Transport()))
	}
	return err
}

func (n collector) keys(ctx context.Context, s *scrape.Samples) error {
	return scrape.EachObject(ctx, n.Client, func(kind string, obj v1alpha1.Object) {
		if _, status := obj.(v1alpha1.Encryptable).Encryption(); status.Key != "" {
			s.Add(keyState, 1, kind, obj.GetName(), status.Root, string(status.Key))
		}
	}, &v1alpha1.ZPoolList{}, &v1alpha1.DatasetList{})
}

func (n collector) plans(ctx context.Context, s *scrape.Samples) error {
	return scrape.EachObject(ctx, n.Client, func(kind string, obj v1alpha1.Object) {
		var plan *v1alpha1.Plan
		switch obj := obj.(type) {
		case *v1alpha1.ZPool:
			plan = obj.Status.Plan
		case *v1alpha1.Dataset:
			plan = obj.Status.Plan
		case *v1alpha1.ZTask:
			plan = obj.Status.Plan
		}
		if plan != nil && plan.ID != "" {
			s.Add(planWaiting, 1, kind, obj.GetName())
		}
	}, &v1alpha1.ZPoolList{}, &v1alpha1.DatasetList{}, &v1alpha1.ZTaskList{})
}
