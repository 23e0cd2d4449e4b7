package zvolexport

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	secret, err := p.secret(ctx, auth.SecretName, "the keys username and password")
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
	secret, err := p.secret(ctx, auth.SecretName, "the key hostKey")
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

func (p *pass) secret(ctx context.Context, name, needs string) (*corev1.Secret, error) {
	var secret corev1.Secret
	err := p.Client.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: name}, &secret)
	if apierrors.IsNotFound(err) {
		return nil, outcome.Stall(v1alpha1.ReasonBadSecret, fmt.Sprintf(
			"there is no Secret %s in namespace %s: create it there with %s", name, p.Namespace, needs))
	}
	return &secret, err
}
