//go:build e2e

package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// keySecret is a Secret with a key, whether it exists or not.
type keySecret struct{ name, entry, text string }

func newPassphrase(t *testing.T) keySecret {
	return keySecret{unique("key"), "passphrase", "open " + rand.Text()}.store(t)
}

func newHexKey(t *testing.T) keySecret {
	return keySecret{unique("key"), "hex", fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text())))}.store(t)
}

// store ends the key with a newline, as a file would.
func (k keySecret) store(t *testing.T) keySecret {
	t.Helper()
	applySecret(t, k.name, fmt.Sprintf("%s: %q", k.entry, k.text+"\n"))
	return k
}

// overwrite puts another passphrase into the Secret.
func (k keySecret) overwrite(t *testing.T) keySecret {
	t.Helper()
	k.text = "open " + rand.Text()
	return k.store(t)
}

// lose deletes the Secret past our finalizer.
func (k keySecret) lose(t *testing.T) {
	t.Helper()
	k.awaitHeld(t, true)
	kubectl(t, "delete", "secret", k.name, "--namespace", namespace, "--wait=false")
	kubectl(t, "patch", "secret", k.name, "--namespace", namespace, "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
}

func (k keySecret) awaitHeld(t *testing.T, held bool) {
	t.Helper()
	eventually(t, fmt.Sprintf("Secret %s to have the finalizer: %t", k.name, held), func() error {
		out, err := tryKubectl("", "get", "secret", k.name, "--namespace", namespace, "--output=jsonpath={.metadata.finalizers}")
		if err == nil && strings.Contains(out, v1alpha1.KeyFinalizer) != held {
			return fmt.Errorf("it has %q", out)
		}
		return err
	})
}

func (k keySecret) field() string { return "encryption: {secretName: " + k.name + "}" }

func (k keySecret) replacing(old keySecret) string {
	return fmt.Sprintf("encryption: {secretName: %s, previousSecretName: %s}", k.name, old.name)
}

// fits types the key as a person would.
func (k keySecret) fits(t *testing.T, root string) bool {
	t.Helper()
	out := server.sh(t, "printf %%s %s | zfs load-key -n %s 2>&1 || true", quote(k.text), root)
	require.Regexp(t, "1 / 1 key|Incorrect key|Hex key too", out)
	return strings.Contains(out, "1 / 1 key")
}

// awaitKeyOf waits until the object has the Secret's key in force.
func awaitKeyOf[T v1alpha1.Encryptable](t *testing.T, o object[T], k keySecret) {
	t.Helper()
	o.await(t, "unlocked by Secret "+k.name, func(obj T) bool { return hasKeyOf(obj, k) })
}

func hasKeyOf(obj v1alpha1.Encryptable, k keySecret) bool {
	_, status := obj.Encryption()
	return status.Key == v1alpha1.KeyLoaded && status.SecretName == k.name && planOf(obj) == nil &&
		holds(obj, v1alpha1.Ready) && !holds(obj, v1alpha1.Stalled)
}

// watchForLeaks returns a check that the keys are in no log, status, Event, pool history or file written since.
func watchForLeaks(t *testing.T) func(p pool, keys ...keySecret) {
	dir := server.tempDir(t, "/var/tmp")
	server.sh(t, "touch -d '2 seconds ago' %s/start", dir)
	return func(p pool, keys ...keySecret) {
		t.Helper()
		pod, err := agentPod()
		require.NoError(t, err)
		texts := map[string]string{
			"the agent's log":  kubectl(t, "logs", "--namespace", namespace, pod.Name),
			"the objects":      kubectl(t, "get", "zfs", "--output=yaml"),
			"the Events":       kubectl(t, "get", "events", "--all-namespaces", "--output=yaml"),
			"the pool's state": server.sh(t, "zpool history -il %[1]s; zfs get -r all %[1]s", p.name),
			"the journal":      server.sh(t, "journalctl --no-pager --since @$(stat -c %%Y %s/start)", dir),
		}
		// The decoy shows that the search finds what is there.
		decoy := rand.Text()
		patterns := "-e " + decoy
		for _, k := range keys {
			patterns += " -e " + quote(k.text)
			for where, text := range texts {
				assert.False(t, strings.Contains(text, k.text), "the key of %s is in %s", k.name, where)
			}
		}
		files := server.sh(t, `echo %[2]s >%[1]s/decoy
			find / /run /tmp -xdev -type f -newer %[1]s/start -size -32M -print0 2>/dev/null | xargs -0 grep -lsF %[3]s | sort -u`, dir, decoy, patterns)
		assert.Equal(t, dir+"/decoy", files, "files with a key")
	}
}
