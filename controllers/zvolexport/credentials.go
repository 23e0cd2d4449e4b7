package zvolexport

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/serve/iscsi"
)

// credentials returns nil if the export asks for none.
func (p *pass) credentials(ctx context.Context) (*iscsi.CHAP, error) {
	auth := p.obj.Spec.Auth
	if auth == nil {
		return nil, nil
	}
	var secret corev1.Secret
	err := p.Client.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: auth.SecretName}, &secret)
	if apierrors.IsNotFound(err) {
		return nil, outcome.Stall(v1alpha1.ReasonBadSecret, fmt.Sprintf(
			"there is no Secret %s in namespace %s: create it there with the keys username and password", auth.SecretName, p.Namespace))
	} else if err != nil {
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
