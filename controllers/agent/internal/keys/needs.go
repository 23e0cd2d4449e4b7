package keys

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/edit"
	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// needs maps a Secret's name to what needs its key in one pool, whether that has an object, is retained or is in the trash.
type needs map[string][]string

// needsOf returns the annotation by which a pool holds Secrets, and what it needs. The pool's root comes first among the datasets.
func needsOf(datasets []*zfs.Dataset) (annotation string, n needs) {
	n = needs{}
	for _, d := range datasets {
		if name := d.Local[zfs.MarkKeySecret]; name != "" && d.IsEncryptionRoot() {
			n[name] = append(n[name], d.Name)
		}
	}
	// The root's GUID stays when the pool moves or is renamed.
	return v1alpha1.KeyNeededPrefix + datasets[0].GUID, n
}

// note writes what a pool needs on a Secret, in memory.
func (n needs) note(s *corev1.Secret, annotation string) {
	const most = 5
	if roots := n[s.Name]; len(roots) == 0 {
		delete(s.Annotations, annotation)
	} else {
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, annotation, strings.Join(roots[:min(len(roots), most)], ", "))
	}
}

// AnnotateSecrets brings the Secrets' annotations for one pool up to date. A pool that cannot be read keeps what it holds.
func AnnotateSecrets(ctx context.Context, a *base.Agent, p *pool.Pool, secrets []corev1.Secret) error {
	datasets, err := p.Select(ctx, func(d *zfs.Dataset) bool { return d.Name == p.Name || d.IsEncryptionRoot() })
	if err == nil && wouldRelease(datasets, secrets) {
		// Only a fresh read proves that the data is gone.
		datasets, err = p.ReadAll(ctx)
	}
	if errors.Is(err, zfs.ErrNotImported) || errors.Is(err, zfs.ErrSuspended) {
		return nil
	} else if err != nil {
		return err
	}
	annotation, n := needsOf(datasets)
	for i := 0; i < len(secrets) && err == nil; i++ {
		err = client.IgnoreNotFound(edit.Object(ctx, a.Client, &secrets[i], func() { n.note(&secrets[i], annotation) }, client.MergeFromWithOptimisticLock{}))
	}
	return err
}

func wouldRelease(datasets []*zfs.Dataset, secrets []corev1.Secret) bool {
	annotation, n := needsOf(datasets)
	return slices.ContainsFunc(secrets, func(s corev1.Secret) bool { return s.Annotations[annotation] != "" && len(n[s.Name]) == 0 })
}

// RetainSecret makes sure that the key of an object which is about to go stays held by its data.
func RetainSecret(ctx context.Context, a *base.Agent, obj v1alpha1.Encryptable) error {
	_, status := obj.Encryption()
	if status.SecretName == "" {
		return nil
	}
	s, err := readSecret(ctx, a.Live, a.Namespace, status.SecretName)
	if err != nil || s.object.UID == "" {
		return err
	}
	return AnnotateSecrets(ctx, a, a.Node.Pools.Of(status.Root), []corev1.Secret{*s.object})
}

// HoldForCopies keeps the Secret of a dataset that is about to be sent raw. Only a person releases it,
// since the copy may be on any host, and outlives both its source and the Replication.
func HoldForCopies(ctx context.Context, a *base.Agent, d *zfs.Dataset, by *v1alpha1.Replication) error {
	if d.EncryptionRoot == "" {
		return nil
	}
	root, err := a.Node.Pools.Of(d.Name).Get(ctx, d.EncryptionRoot)
	if root == nil || root.Local[zfs.MarkKeySecret] == "" {
		return err
	}
	s, err := readSecret(ctx, a.Client, a.Namespace, root.Local[zfs.MarkKeySecret])
	if err != nil || s.object.UID == "" {
		return err
	}
	return client.IgnoreNotFound(edit.Object(ctx, a.Client, s.object, func() {
		metav1.SetMetaDataAnnotation(&s.object.ObjectMeta, v1alpha1.KeyNeededPrefix+string(by.UID), "the copies of Replication "+by.Name)
	}))
}
