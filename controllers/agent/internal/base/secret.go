package base

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
)

// Secret returns a Secret of the operator's namespace. If it is missing, the problem says to create it with what it needs.
func (a *Agent) Secret(ctx context.Context, name, needs string) (*corev1.Secret, error) {
	var secret corev1.Secret
	err := a.Client.Get(ctx, client.ObjectKey{Namespace: a.Namespace, Name: name}, &secret)
	if apierrors.IsNotFound(err) {
		return nil, outcome.Stall(v1alpha1.ReasonBadSecret, fmt.Sprintf(
			"there is no Secret %s in namespace %s: create it there with %s", name, a.Namespace, needs))
	}
	return &secret, err
}
