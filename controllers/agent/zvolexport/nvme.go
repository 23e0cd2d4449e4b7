package zvolexport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve/nvme"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

type nvmeProtocol struct{ server[nvme.Subsystem] }

func (nvmeProtocol) initiator(id string) string { return attach.HostNQN(id) }

func fromNVMe(s nvme.Subsystem) target {
	return target{name: s.NQN, portals: s.Portals(), initiators: s.Hosts}
}

func (s nvmeProtocol) plan(ctx context.Context, p *pass, want wanted) (plan, error) {
	id, err := nvmeIdentity(p.obj, want.zvol)
	if err != nil {
		return plan{}, err
	}
	keys, secretErr := p.keys(ctx, want.auth)
	if secretErr != nil {
		saved, err := s.Saved(p.obj.Name)
		if saved == nil {
			return plan{}, cmp.Or(err, secretErr)
		}
		if keys = saved.Keys; keys.Host == "" {
			want.initiators = alreadyAdmitted(want.initiators, saved.Hosts)
		}
	}
	port, stored := storedPort(want.zvol)
	if !stored {
		if port, err = freePort(ctx, p); err != nil {
			return plan{}, err
		}
	}
	subsystem := nvme.Subsystem{
		Owner: p.obj.Name, NQN: id.target, UUID: id.serial, Port: port, Dataset: want.zvol.Name, Device: zfs.DevicePath(want.zvol.Name),
		Addresses: want.addresses, Hosts: want.initiators, Keys: keys,
	}
	return plan{
		target: s.target(subsystem), secretErr: secretErr,
		marks: zfs.Properties{zfs.MarkNQN: id.target, zfs.MarkUUID: id.serial, zfs.MarkPort: strconv.Itoa(int(port))},
		serve: func(ctx context.Context) error {
			err := s.Serve(ctx, subsystem)
			if stored && errors.Is(err, nvme.ErrPortTaken) {
				return fmt.Errorf("%w: free it, or let the zvol take another with zfs inherit %s %s", err, zfs.MarkPort, want.zvol.Name)
			}
			return err
		},
	}, nil
}

func nvmeIdentity(export *v1alpha1.ZVolExport, zvol *zfs.Dataset) (identity, error) {
	base := baseIdentity("nqn", export, zvol, zfs.MarkNQN, zfs.MarkUUID)
	wanted := base
	if spec := export.Spec.Identity; spec != nil {
		wanted.target = cmp.Or(spec.Target, base.target)
		wanted.serial = cmp.Or(strings.ToLower(spec.Serial), base.serial)
	}
	if zvol.Local[zfs.MarkNQN] != "" && wanted != base {
		return base, outcome.Stall(v1alpha1.ReasonIdentityMismatch, fmt.Sprintf(
			"%s has been exported as %s, UUID %s, which hosts may rely on: apply this export anew without spec.identity, or drop the old one with zfs inherit on %s and %s",
			zvol.Name, base.target, base.serial, zfs.MarkNQN, zfs.MarkUUID))
	}
	return wanted, nil
}

func storedPort(zvol *zfs.Dataset) (port uint16, ok bool) {
	number, err := strconv.ParseUint(zvol.Local[zfs.MarkPort], 10, 16)
	return uint16(number), err == nil
}

// freePort avoids the ports of the zvols that are not served now, those in the trash too.
func freePort(ctx context.Context, p *pass) (uint16, error) {
	records, err := p.Node.PoolRecords.List()
	if host.IgnoreDamaged(err) != nil {
		return 0, err
	}
	for _, record := range records {
		// One pool's trouble must not stop the others. What it was serving is saved, and so avoided anyway.
		if _, err := p.Node.Pools.Of(record.Name).Get(ctx, record.Name); err != nil && !errors.Is(err, zfs.ErrSuspended) && !errors.Is(err, zfs.ErrNotImported) {
			return 0, err
		}
	}
	// Each of those pools has now been read.
	var avoid []uint16
	for _, d := range p.Node.Pools.FindAll(func(d *zfs.Dataset) bool { return d.Volume }) {
		if port, ok := storedPort(d); ok {
			avoid = append(avoid, port)
		}
	}
	return p.Node.NVMe.FreePort(ctx, p.obj.Name, avoid)
}

// keys returns none if auth is nil.
func (p *pass) keys(ctx context.Context, auth *v1alpha1.ExportAuth) (nvme.Keys, error) {
	if auth == nil {
		return nvme.Keys{}, nil
	}
	secret, err := p.Secret(ctx, auth.SecretName, "the key hostKey")
	if err != nil {
		return nvme.Keys{}, err
	}
	// nvme gen-dhchap-key ends its output with a newline.
	keys := nvme.Keys{
		Host:       strings.TrimSpace(string(secret.Data["hostKey"])),
		Controller: strings.TrimSpace(string(secret.Data["controllerKey"])),
		Source:     auth.SecretName,
	}
	if err := keys.Validate(); err != nil {
		return nvme.Keys{}, outcome.Stall(v1alpha1.ReasonBadSecret, fmt.Sprintf(
			"Secret %s (key hostKey, and optionally controllerKey): %v", auth.SecretName, err))
	}
	return keys, nil
}
