//go:build e2e

package framework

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

// KeySecret is a Secret with a key, whether it exists or not.
type KeySecret struct{ Name, entry, Text string }

// NewPassphrase makes a Secret with a random passphrase.
func NewPassphrase(t *testing.T) KeySecret {
	return KeySecret{Unique("key"), "passphrase", "open " + rand.Text()}.Store(t)
}

// NewHexKey makes a Secret with a random key in hexadecimal.
func NewHexKey(t *testing.T) KeySecret {
	return KeySecret{Unique("key"), "hex", fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text())))}.Store(t)
}

// Store applies the Secret. It ends the key with a newline, as a file would.
func (k KeySecret) Store(t *testing.T) KeySecret {
	t.Helper()
	// The operator holds it for good if the test destroys its pool by hand. It may be gone already.
	t.Cleanup(func() {
		_, _ = TryKubectl("", "patch", "secret", k.Name, "--namespace", Namespace, "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
	})
	ApplySecret(t, k.Name, fmt.Sprintf("%s: %q", k.entry, k.Text+"\n"))
	return k
}

// Overwrite puts another passphrase into the Secret.
func (k KeySecret) Overwrite(t *testing.T) KeySecret {
	t.Helper()
	k.Text = "open " + rand.Text()
	return k.Store(t)
}

// Lose deletes the Secret past our finalizer.
func (k KeySecret) Lose(t *testing.T) {
	t.Helper()
	k.AwaitHeld(t, true)
	Kubectl(t, "delete", "secret", k.Name, "--namespace", Namespace, "--wait=false")
	Kubectl(t, "patch", "secret", k.Name, "--namespace", Namespace, "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
}

// AwaitHeld waits until the Secret has our finalizer, or lacks it.
func (k KeySecret) AwaitHeld(t *testing.T, held bool) {
	t.Helper()
	Eventually(t, fmt.Sprintf("Secret %s to have the finalizer: %t", k.Name, held), func() error {
		out, err := TryKubectl("", "get", "secret", k.Name, "--namespace", Namespace, "--output=jsonpath={.metadata.finalizers}")
		if err == nil && strings.Contains(out, v1alpha1.KeyFinalizer) != held {
			return fmt.Errorf("it has %q", out)
		}
		return err
	})
}

// Field is the field of a spec that encrypts with this key.
func (k KeySecret) Field() string { return "encryption: {secretName: " + k.Name + "}" }

// Replacing is the field of a spec that changes from the old key to this one.
func (k KeySecret) Replacing(old KeySecret) string {
	return fmt.Sprintf("encryption: {secretName: %s, previousSecretName: %s}", k.Name, old.Name)
}

// Fits reports whether the key opens an encryption root, when it is typed as a person would.
func (k KeySecret) Fits(t *testing.T, root string) bool {
	t.Helper()
	out := Server.Sh(t, "printf %%s %s | zfs load-key -n %s 2>&1 || true", Quote(k.Text), root)
	require.Regexp(t, "1 / 1 key|Incorrect key|Hex key too", out)
	return strings.Contains(out, "1 / 1 key")
}

// AwaitKeyOf waits until the object has the Secret's key in force.
func AwaitKeyOf[T v1alpha1.Encryptable](t *testing.T, o Object[T], k KeySecret) {
	t.Helper()
	o.Await(t, "unlocked by Secret "+k.Name, func(obj T) bool { return HasKeyOf(obj, k) })
}

// HasKeyOf reports whether the object is Ready with the Secret's key loaded, and has no plan.
func HasKeyOf(obj v1alpha1.Encryptable, k KeySecret) bool {
	_, status := obj.Encryption()
	return status.Key == v1alpha1.KeyLoaded && status.SecretName == k.Name && planOf(obj) == nil &&
		Holds(obj, v1alpha1.Ready) && !Holds(obj, v1alpha1.Stalled)
}

// WatchForLeaks returns a check that the keys are in no log, status, Event, pool history or file written since.
func WatchForLeaks(t *testing.T) func(p Pool, keys ...KeySecret) {
	dir := Server.TempDir(t, "/var/tmp")
	Server.Sh(t, "touch -d '2 seconds ago' %s/start", dir)
	return func(p Pool, keys ...KeySecret) {
		t.Helper()
		pod, err := AgentPod()
		require.NoError(t, err)
		texts := map[string]string{
			"the agent's log":  Kubectl(t, "logs", "--namespace", Namespace, pod.Name),
			"the objects":      Kubectl(t, "get", "zfs", "--output=yaml"),
			"the Events":       Kubectl(t, "get", "events", "--all-namespaces", "--output=yaml"),
			"the pool's state": Server.Sh(t, "zpool history -il %[1]s; zfs get -r all %[1]s", p.Name),
			"the journal":      Server.Sh(t, "journalctl --no-pager --since @$(stat -c %%Y %s/start)", dir),
		}
		// The decoy shows that the search finds what is there.
		decoy := rand.Text()
		patterns := "-e " + decoy
		for _, k := range keys {
			patterns += " -e " + Quote(k.Text)
			for where, text := range texts {
				assert.False(t, strings.Contains(text, k.Text), "the key of %s is in %s", k.Name, where)
			}
		}
		files := Server.Sh(t, `echo %[2]s >%[1]s/decoy
			find / /run /tmp -xdev -type f -newer %[1]s/start -size -32M -print0 2>/dev/null | xargs -0 grep -lsF %[3]s | sort -u`, dir, decoy, patterns)
		assert.Equal(t, dir+"/decoy", files, "files with a key")
	}
}
