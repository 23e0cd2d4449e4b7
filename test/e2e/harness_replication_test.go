//go:build e2e

package e2e

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	corev1 "k8s.io/api/core/v1"
	crclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// backupPool is a ZPool on the second node, and the ZFS pool of the same name.
type backupPool struct{ object[*v1alpha1.ZPool] }

func readyBackupPool(t testing.TB) backupPool {
	t.Helper()
	disks, _ := client.fillShelf(t, roomy(series(1))...)
	p := backupPool{object[*v1alpha1.ZPool]{name: unique("backup"), base: "nodeName: " + string(client)}}
	t.Cleanup(func() { assert.NoError(t, errors.Join(p.remove(), client.destroyPool(p.name))) })
	p.apply(t, "%s", stripe(disks...))
	p.ready(t)
	return p
}

// replication is a Replication into a backupPool. Its schedule is so rare that only the test causes runs.
type replication struct {
	object[*v1alpha1.Replication]
	to backupPool
}

// newReplication selects the datasets, and reserves a name. Call it after making them, so that it goes first.
func (p backupPool) newReplication(t testing.TB, datasets ...dataset) replication {
	t.Helper()
	name := unique("repl")
	r := replication{object[*v1alpha1.Replication]{
		name: name, base: fmt.Sprintf(`datasets: {matchLabels: {e2e.test/replication: %s}}, schedule: "@every 24h", keep: {yearly: 1}`, name),
	}, p}
	r.removeLater(t)
	r.include(t, datasets...)
	return r
}

// replicate returns once each of the datasets has its first copy.
func (p backupPool) replicate(t testing.TB, datasets ...dataset) replication {
	t.Helper()
	r := p.newReplication(t, datasets...)
	r.apply(t, "%s", r.target())
	for _, d := range datasets {
		r.awaitSync(t, d, time.Time{})
	}
	return r
}

func (r replication) include(t testing.TB, datasets ...dataset) {
	t.Helper()
	kubectl(t, append(append([]string{"label"}, mapped(datasets, dataset.String)...), "e2e.test/replication="+r.name)...)
}

func (r replication) target() string {
	return fmt.Sprintf("target: {pool: %s, path: %s}", r.to.name, r.name)
}

// copyOf is the copy's full name in ZFS.
func (r replication) copyOf(d dataset) string { return r.to.name + "/" + r.name + "/" + d.name }

func copyStatus(obj *v1alpha1.Replication, d dataset) v1alpha1.CopyStatus {
	for _, entry := range obj.Status.Copies {
		if entry.Dataset == d.name {
			return entry
		}
	}
	return v1alpha1.CopyStatus{}
}

// awaitSync waits until the copy has a snapshot from after that time, and returns the snapshot's.
func (r replication) awaitSync(t testing.TB, d dataset, after time.Time) time.Time {
	t.Helper()
	return copyStatus(r.awaitAny(t, "in sync for "+d.name, func(obj *v1alpha1.Replication) bool {
		c := copyStatus(obj, d)
		return c.SyncedTo != nil && c.SyncedTo.After(after) && c.Trouble == nil && c.Transfer == nil
	}), d).SyncedTo.Time
}

func (r replication) awaitTrouble(t testing.TB, d dataset, reason v1alpha1.Reason, words ...string) {
	t.Helper()
	r.awaitAny(t, fmt.Sprintf("in trouble with %s for %s %q", d.name, reason, words), func(obj *v1alpha1.Replication) bool {
		trouble := copyStatus(obj, d).Trouble
		return trouble != nil && trouble.Reason == reason && hasAll(trouble.Message, words...)
	})
}

// request makes every copy due.
func (r replication) request(t testing.TB) {
	t.Helper()
	kubectl(t, "annotate", "--overwrite", r.String(), v1alpha1.RunAnnotation+"="+unique("run"))
}

// sync returns once the copies, which must have been in sync before, have what their sources have now.
func (r replication) sync(t *testing.T, datasets ...dataset) {
	t.Helper()
	before := r.get(t)
	r.request(t)
	for _, d := range datasets {
		r.awaitSync(t, d, copyStatus(before, d).SyncedTo.Time)
	}
}

// snapshotsOf returns the parts after the @, oldest first.
func (n node) snapshotsOf(t testing.TB, name string) []string {
	t.Helper()
	return strings.Fields(n.sh(t, `names=$(zfs list -H -d 1 -t snapshot -s createtxg -o name %s); echo "$names" | sed 's/.*@//'`, name))
}

// awaitNoSnapshot waits for a run to leave its source only bookmarks.
func (d dataset) awaitNoSnapshot(t testing.TB) {
	t.Helper()
	server.await(t, "", "zfs list -H -d 1 -t snapshot -o name %s", d.zfsName())
}

// peek clones the copy's newest snapshot until the test ends, and returns the clone's name. The copy stays as it is.
func (r replication) peek(t testing.TB, d dataset) string {
	t.Helper()
	clone := r.to.name + "/" + unique("peek")
	client.sh(t, "zfs clone $(zfs list -H -d 1 -t snapshot -s createtxg -o name %s | tail -n 1) %s", r.copyOf(d), clone)
	return clone
}

// fill adds a file of random data to a filesystem, and returns its checksum.
func (d dataset) fill(t testing.TB, mebibytes int) string {
	t.Helper()
	return server.sh(t, "dd if=/dev/urandom of=%[1]s/bulk bs=1M count=%[2]d iflag=fullblock conv=fsync status=none; cksum <%[1]s/bulk", d.dir(), mebibytes)
}

// filling returns the checksum of what fill wrote, as the copy has it.
func (r replication) filling(t testing.TB, d dataset) string {
	t.Helper()
	return client.sh(t, "cksum </%s/bulk", r.peek(t, d))
}

// awaitGrowth waits until the copy has so many bytes more on disk than at the first look.
func (r replication) awaitGrowth(t testing.TB, d dataset, bytes int64) {
	t.Helper()
	first := int64(-1)
	eventually(t, "data to arrive in "+r.copyOf(d), func() error {
		var now int64
		out, err := client.try("zfs get -Hp -o value referenced %s", r.copyOf(d))
		if err == nil {
			_, err = fmt.Sscan(out, &now)
		}
		if err != nil {
			return err
		}
		if first < 0 {
			first = now
		}
		if now < first+bytes {
			return fmt.Errorf("it went from %d to %d bytes", first, now)
		}
		return nil
	})
}

// killAgent gives the node's agent no time to tidy up. The kubelet starts it again.
func (n node) killAgent(t *testing.T) {
	t.Helper()
	var pods corev1.PodList
	require.NoError(t, api.List(t.Context(), &pods, crclient.InNamespace(namespace),
		crclient.MatchingLabels{"app.kubernetes.io/component": "agent"}, crclient.MatchingFields{"spec.nodeName": string(n)}))
	require.Len(t, pods.Items, 1)
	require.Len(t, pods.Items[0].Status.ContainerStatuses, 1)
	_, container, _ := strings.Cut(pods.Items[0].Status.ContainerStatuses[0].ContainerID, "://")
	n.sh(t, "ctr -n k8s.io tasks kill --signal SIGKILL %s", container)
}

func newSSHKey(t testing.TB) (private, public string) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(block)), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}

// admitSSH lets a new key in as root until the test ends. It returns that key, and the node's line for known_hosts.
func (n node) admitSSH(t testing.TB) (privateKey, knownHost string) {
	t.Helper()
	privateKey, public := newSSHKey(t)
	comment := unique("e2e")
	n.later(t, "sed -i '/ %s$/d' /root/.ssh/authorized_keys", comment)
	hostKey := n.sh(t, "echo %s >>/root/.ssh/authorized_keys; ssh-keygen -y -f /etc/ssh/ssh_host_ed25519_key", quote(public+" "+comment))
	return privateKey, n.vm().IP() + " " + hostKey
}
