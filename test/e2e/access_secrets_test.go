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
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// argumentsScript stands in for a program, earlier on the agent's PATH.
const argumentsScript = `#!/bin/sh
printf '%%s\n' "${0##*/} $*" >>%s
exec "$(PATH=/usr/sbin:/usr/bin; command -v "${0##*/}")" "$@"
`

// recordArguments returns a function that gives the command lines since, of the programs that serve what has a secret.
func recordArguments(t *testing.T) func() string {
	const programs = "zfs zpool exportfs pdbedit smbcontrol testparm useradd usermod groupadd getent systemctl modprobe udevadm"
	log := Server.TempDir(t, "/run") + "/arguments"
	Server.Later(t, "cd /usr/local/sbin; rm -f %s", programs)
	Server.Sh(t, `printf %%s %[2]s >%[1]s.sh; chmod +x %[1]s.sh; cd /usr/local/sbin; for file in %[3]s; do cp %[1]s.sh $file.new; mv $file.new $file; done`,
		log, Quote(fmt.Sprintf(argumentsScript, log)), programs)
	return func() string { return Server.Sh(t, "cat %s", log) }
}

func TestAccessNoSecretIsShown(t *testing.T) {
	NeedClient(t)
	p, arguments := SharedPool(t), recordArguments(t)
	key, user := NewPassphrase(t), smbUser{Unique("user"), rand.Text()}
	password, mutual, malformed := rand.Text()[:16], rand.Text()[:16], rand.Text()
	hostKey := Client.Sh(t, "nvme gen-dhchap-key --key-length=32")
	forISCSI, forNVMe := Unique("chap"), Unique("keys")
	ApplySecret(t, forISCSI, fmt.Sprintf("username: alice, password: %s, mutualUsername: server, mutualPassword: %s", password, mutual))

	p.ReadyDataset(t, "secret", key.Field()+", "+smbShare(t, "", user))
	p.ReadyDataset(t, "iscsi", SmallVolume).ReadyExport(t, AdmitClient+", auth: {secretName: "+forISCSI+"}")
	// An error is the likeliest place to quote a value.
	ApplySecret(t, forNVMe, "hostKey: "+malformed)
	e := p.ReadyDataset(t, "nvme", SmallVolume).NewExport(t)
	e.Apply(t, "protocol: nvme-tcp, auth: {secretName: %s}, initiators: %s", forNVMe, YAMLList(Client.HostNQN(t)))
	e.NotReady(t, v1alpha1.ReasonBadSecret, "hostKey")
	ApplySecret(t, forNVMe, fmt.Sprintf("hostKey: %q", hostKey))
	e.Ready(t)

	// Each with a word that shows that it has been read.
	for _, where := range []struct{ name, has, text string }{
		{"the logs", "pdbedit", Kubectl(t, "logs", "--namespace", Namespace, "--selector=app.kubernetes.io/name=zfs-operator", "--all-containers", "--tail=-1")},
		{"the objects", e.Name, Kubectl(t, "get", "zfs", "--output=yaml")},
		{"the Events", e.Name, Kubectl(t, "get", "events", "--all-namespaces", "--output=yaml")},
		{"the metrics", "commands_total", AgentMetrics(t)},
		{"the arguments", "pdbedit", arguments()},
		{"the pool's history", "encryption", Server.Sh(t, "zpool history -il %s", p.Name)},
	} {
		require.Contains(t, where.text, where.has, where.name)
		for _, secret := range []string{key.Text, user.password, password, mutual, malformed, strings.Split(hostKey, ":")[2]} {
			assert.False(t, strings.Contains(where.text, secret), "%s is in %s", secret, where.name)
		}
	}
}
