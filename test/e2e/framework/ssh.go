//go:build e2e

package framework

import (
	"crypto/ed25519"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

// NewSSHKey returns a new key, as a PEM file and as a line of authorized_keys.
func NewSSHKey(t testing.TB) (private, public string) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(block)), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}

// AdmitSSH lets a new key in as root until the test ends. It returns that key, and the node's line for known_hosts.
func (n Node) AdmitSSH(t testing.TB) (privateKey, knownHost string) {
	t.Helper()
	privateKey, public := NewSSHKey(t)
	comment := Unique("e2e")
	n.Later(t, "sed -i '/ %s$/d' /root/.ssh/authorized_keys", comment)
	hostKey := n.Sh(t, "echo %s >>/root/.ssh/authorized_keys; ssh-keygen -y -f /etc/ssh/ssh_host_ed25519_key", Quote(public+" "+comment))
	return privateKey, n.VM().IP() + " " + hostKey
}
