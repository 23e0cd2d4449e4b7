//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// argumentsScript stands in for a program, earlier on the agent's PATH.
const argumentsScript = `#!/bin/sh
printf '%%s\n' "${0##*/} $*" >>%s
exec "$(PATH=/usr/sbin:/usr/bin; command -v "${0##*/}")" "$@"
`

// recordArguments returns a function that gives the command lines since, of the programs that serve what has a secret.
func recordArguments(t *testing.T) func() string {
	const programs = "zfs zpool exportfs pdbedit smbcontrol testparm useradd usermod groupadd getent systemctl modprobe udevadm"
	log := server.tempDir(t, "/run") + "/arguments"
	server.later(t, "cd /usr/local/sbin; rm -f %s", programs)
	server.sh(t, `printf %%s %[2]s >%[1]s.sh; chmod +x %[1]s.sh; cd /usr/local/sbin; for file in %[3]s; do cp %[1]s.sh $file.new; mv $file.new $file; done`,
		log, quote(fmt.Sprintf(argumentsScript, log)), programs)
	return func() string { return server.sh(t, "cat %s", log) }
}

func TestAccessNoSecretIsShown(t *testing.T) {
	needClient(t)
	p, arguments := sharedPool(t), recordArguments(t)
	key, user := newPassphrase(t), smbUser{unique("user"), rand.Text()}
	password, mutual, malformed := rand.Text()[:16], rand.Text()[:16], rand.Text()
	hostKey := client.sh(t, "nvme gen-dhchap-key --key-length=32")
	forISCSI, forNVMe := unique("chap"), unique("keys")
	applySecret(t, forISCSI, fmt.Sprintf("username: alice, password: %s, mutualUsername: server, mutualPassword: %s", password, mutual))

	p.readyDataset(t, "secret", key.field()+", "+smbShare(t, "", user))
	p.readyDataset(t, "iscsi", smallVolume).readyExport(t, admitClient+", auth: {secretName: "+forISCSI+"}")
	// An error is the likeliest place to quote a value.
	applySecret(t, forNVMe, "hostKey: "+malformed)
	e := p.readyDataset(t, "nvme", smallVolume).newExport(t)
	e.apply(t, "protocol: nvme-tcp, auth: {secretName: %s}, initiators: %s", forNVMe, yamlList(client.hostNQN(t)))
	e.notReady(t, v1alpha1.ReasonBadSecret, "hostKey")
	applySecret(t, forNVMe, fmt.Sprintf("hostKey: %q", hostKey))
	e.ready(t)

	// Each with a word that shows that it has been read.
	for _, where := range []struct{ name, has, text string }{
		{"the logs", "pdbedit", kubectl(t, "logs", "--namespace", namespace, "--selector=app.kubernetes.io/name=zfs-operator", "--all-containers", "--tail=-1")},
		{"the objects", e.name, kubectl(t, "get", "zfs", "--output=yaml")},
		{"the Events", e.name, kubectl(t, "get", "events", "--all-namespaces", "--output=yaml")},
		{"the metrics", "commands_total", agentMetrics(t)},
		{"the arguments", "pdbedit", arguments()},
		{"the pool's history", "encryption", server.sh(t, "zpool history -il %s", p.name)},
	} {
		require.Contains(t, where.text, where.has, where.name)
		for _, secret := range []string{key.text, user.password, password, mutual, malformed, strings.Split(hostKey, ":")[2]} {
			assert.False(t, strings.Contains(where.text, secret), "%s is in %s", secret, where.name)
		}
	}
}
