package agenttest

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

// KeySecret creates a Secret whose name starts with the node's.
func (r *Rig) KeySecret(name, entry, key string) *corev1.Secret {
	r.T.Helper()
	s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: r.NodeName + "-" + name}, StringData: map[string]string{entry: key}}
	require.NoError(r.T, r.Env.Client.Create(r.T.Context(), s))
	return s
}

func (r *Rig) SetPassphrase(s *corev1.Secret, key string) {
	r.Patch(s, fmt.Sprintf("stringData: {passphrase: %q}", key))
}

// LoseSecret deletes it past the finalizer.
func (r *Rig) LoseSecret(s *corev1.Secret) {
	r.Delete(s)
	r.Patch(s, "metadata: {finalizers: null}")
	r.AwaitGone(s)
}

func (r *Rig) EncryptedBy(secret string) string {
	return fmt.Sprintf("encryption: {secretName: %s-%s}", r.NodeName, secret)
}

func (r *Rig) Rotate(obj client.Object, from, to string) {
	r.Patch(obj, fmt.Sprintf("spec: {encryption: {secretName: %s-%s, previousSecretName: %[1]s-%[3]s}}", r.NodeName, to, from))
}

func (r *Rig) AwaitHeld(s *corev1.Secret, held bool) {
	r.T.Helper()
	r.Until(s, func(c *assert.CollectT) { assert.Equal(c, held, slices.Contains(s.Finalizers, v1alpha1.KeyFinalizer)) })
}

// AwaitNeeded returns once exactly one pool has noted on the Secret that its data needs it.
func (r *Rig) AwaitNeeded(s *corev1.Secret) {
	r.T.Helper()
	r.Until(s, func(c *assert.CollectT) { assert.Len(c, s.Annotations, 1) })
}

// AwaitPasses returns once a pass over the shared Dataset has begun and ended.
func (r *Rig) AwaitPasses(d *v1alpha1.Dataset) {
	before := len(r.Calls("nfs serve " + d.Name))
	testenv.Eventually(r.T, func(c *assert.CollectT) {
		r.Poke(d)
		assert.GreaterOrEqual(c, len(r.Calls("nfs serve "+d.Name)), before+3)
	})
}
