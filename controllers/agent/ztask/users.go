package ztask

import (
	"context"
	"fmt"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/node"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const userRecheck = 10 * time.Second

// checkUnused stalls while a volume of the pool is attached to a node, or an initiator is logged in to one of its zvols.
func (p *pass) checkUnused(ctx context.Context, datasets []*zfs.Dataset, exports node.Exports) error {
	var attachments storagev1.VolumeAttachmentList
	if err := p.Live.List(ctx, &attachments, client.MatchingLabels{v1alpha1.NodeLabel: v1alpha1.NodeLabelValue(p.NodeName)}); err != nil {
		return err
	}
	var users []string
	for i := range attachments.Items {
		va := &attachments.Items[i]
		grant, ok := attach.GrantOf(va)
		at := slices.IndexFunc(datasets, func(d *zfs.Dataset) bool { return d.Owner() == zfs.DatasetOwner(grant.Dataset) })
		if !ok || at < 0 {
			continue
		}
		volume := "Dataset " + grant.Dataset
		if claim := datasets[at].Local[zfs.MarkClaim]; claim != "" {
			volume = "the claim " + claim
		}
		users = append(users, fmt.Sprintf("%s is attached to node %s", volume, va.Spec.NodeName))
	}
	if len(users) > 0 {
		return outcome.Stall(v1alpha1.ReasonBusy, "stop the pods that use the pool: "+abridge(users)).After(userRecheck)
	}
	sessions, err := exports.Targets().Sessions(ctx)
	if err != nil || len(sessions) == 0 {
		return err
	}
	for _, s := range sessions {
		users = append(users, fmt.Sprintf("%s is connected to ZVolExport %s", s.Client, s.Owner))
	}
	return outcome.Stall(v1alpha1.ReasonBusy, "disconnect the clients of the pool: "+abridge(users)).After(userRecheck)
}

// withShareClients puts before a step's description who loses a share by it. They come and go, so no approval is bound to them.
func (p *pass) withShareClients(ctx context.Context, exports node.Exports, description string) string {
	if len(exports.Shares()) == 0 {
		return description
	}
	if !p.started() {
		p.RecheckIn(base.HostRecheck)
	}
	sessions, err := exports.Shares().Sessions(ctx)
	clients := sets.New[string]()
	for _, s := range sessions {
		clients.Insert(s.String())
	}
	switch {
	case err != nil:
		return fmt.Sprintf("The shares' clients, who cannot be listed (%v), are cut off. %s", err, description)
	case len(clients) == 0:
		return description
	}
	return fmt.Sprintf("These clients are cut off, and lose what they have open: %s. %s", abridge(sets.List(clients)), description)
}
