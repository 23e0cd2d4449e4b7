package charts_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

func TestAgentMayOnlyHoldAndReleaseASecret(t *testing.T) {
	s, env := newCluster(t)
	s.run("helm install zfs-operator " + chart + " --namespace storage --create-namespace")
	s.run("kubectl --namespace storage create secret generic key --from-literal=passphrase=open-sesame")
	s.run(`kubectl --namespace storage patch secret key --type=merge -p '{"metadata": {"finalizers": ["example.com/keep"]}}'`)
	agent, err := client.New(env.As("system:serviceaccount:storage:zfs-operator-agent"), client.Options{Scheme: env.Scheme})
	require.NoError(t, err)
	patch := func(body string, opts ...client.PatchOption) error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "storage", Name: "key"}}
		return agent.Patch(t.Context(), secret, client.RawPatch(types.MergePatchType, []byte(body)), opts...)
	}
	const refusal = "may change only the finalizer"

	// The server takes up a new policy in the background.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		assert.ErrorContains(c, patch(`{"stringData": {"passphrase": "another one"}}`, client.DryRunAll), refusal)
	}, 2*time.Minute, 200*time.Millisecond)

	assert.NoError(t, patch(`{"metadata": {"finalizers": ["example.com/keep", "`+v1alpha1.KeyFinalizer+`"]}}`))
	assert.NoError(t, patch(`{"metadata": {"finalizers": ["example.com/keep"]}}`))
	for _, body := range []string{
		`{"data": null}`,
		`{"immutable": true}`,
		`{"metadata": {"finalizers": null}}`,
		`{"metadata": {"labels": {"a": "1"}}}`,
		`{"metadata": {"annotations": {"a": "1"}}}`,
		`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}}`,
	} {
		assert.ErrorContains(t, patch(body), refusal, body)
	}

	// The way out after an uninstall, as the docs give it.
	require.NoError(t, patch(`{"metadata": {"finalizers": ["example.com/keep", "`+v1alpha1.KeyFinalizer+`"]}}`))
	page, err := os.ReadFile(testenv.Path(t, "docs", "encryption.md"))
	require.NoError(t, err)
	script := regexp.MustCompile("(?s)## Release the Secrets.*?```sh\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, script)
	s.run(strings.ReplaceAll(string(script[1]), "--namespace zfs-operator", "--namespace storage"))
	assert.Equal(t, `["example.com/keep"]`, s.run("kubectl --namespace storage get secret key -o jsonpath={.metadata.finalizers}"))
}
