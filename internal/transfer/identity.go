package transfer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

const (
	keyFile = "replication.key"
	// protocol changes with anything that an older agent would misread.
	protocol = "zfs-operator-replication/1"
)

// Identity is the key by which other agents recognise this one.
type Identity struct {
	key ed25519.PrivateKey
}

// LoadIdentity reads the host's key, which it makes the first time.
func LoadIdentity(stateDir string) (*Identity, error) {
	path := filepath.Join(stateDir, keyFile)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return &Identity{key}, nil
		}
	}
	// The other agents learn a new key from the ZNode.
	return makeIdentity(path)
}

func makeIdentity(path string) (*Identity, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	if _, err := host.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600); err != nil {
		return nil, err
	}
	return &Identity{key}, nil
}

// PublicKey returns the public key in base64.
func (id *Identity) PublicKey() string {
	return base64.StdEncoding.EncodeToString(id.key.Public().(ed25519.PublicKey))
}

// tlsConfig returns the configuration of either end. A certificate only carries the node's name and key: the other end
// compares the key with the one that it has pinned, so no authority and no date counts.
func (id *Identity) tlsConfig(node string) (*tls.Config, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: node}, NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, id.key.Public(), id.key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{protocol},
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: id.key}},
		ClientAuth:   tls.RequireAnyClientCert, InsecureSkipVerify: true,
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}, nil
}

// hasPinnedKey reports whether the other end's certificate has the pinned key.
func hasPinnedKey(state tls.ConnectionState, pinned string) bool {
	key, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
	return ok && base64.StdEncoding.EncodeToString(key) == pinned
}
