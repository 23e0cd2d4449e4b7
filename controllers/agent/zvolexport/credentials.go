package zvolexport

import (
	"context"
	"fmt"
	"strings"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
	"github.com/zfs-operator/zfs-operator/internal/serve/nvme"
)

// chap returns nil if auth is.
func (p *pass) chap(ctx context.Context, auth *v1alpha1.ExportAuth) (*iscsi.CHAP, error) {
	if auth == nil {
		return nil, nil
	}
	secret, err := p.Secret(ctx, auth.SecretName, "the keys username and password")
	if err != nil {
		return nil, err
	}
	chap := &iscsi.CHAP{
		User: string(secret.Data["username"]), Password: string(secret.Data["password"]),
		MutualUser: string(secret.Data["mutualUsername"]), MutualPassword: string(secret.Data["mutualPassword"]),
	}
	if err := chap.Validate(); err != nil {
		return nil, outcome.Stall(v1alpha1.ReasonBadSecret, fmt.Sprintf(
			"Secret %s (keys username and password, and optionally mutualUsername and mutualPassword): %v", auth.SecretName, err))
	}
	return chap, nil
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
