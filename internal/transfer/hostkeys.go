package transfer

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// hostKeys are the keys pinned for one host. The package knownhosts reads only files, and the Secret is to be in none.
type hostKeys []ssh.PublicKey

// parseHostKeys takes the entries that name the address, in clear or hashed. Patterns and authorities do not count.
func parseHostKeys(text []byte, address string) (hostKeys, error) {
	var pinned, revoked hostKeys
	name := knownhosts.Normalize(address)
	for {
		marker, hosts, key, _, rest, err := ssh.ParseKnownHosts(text)
		if errors.Is(err, io.EOF) {
			return slices.DeleteFunc(pinned, revoked.has), nil
		} else if err != nil {
			return nil, err
		}
		if text = rest; marker == "revoked" {
			revoked = append(revoked, key)
		} else if marker == "" && slices.ContainsFunc(hosts, func(entry string) bool { return namesHost(entry, name) }) {
			pinned = append(pinned, key)
		}
	}
}

func namesHost(entry, name string) bool {
	hashed, ok := strings.CutPrefix(entry, "|1|")
	if !ok {
		return strings.EqualFold(knownhosts.Normalize(entry), name)
	}
	saltText, sum, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(saltText)
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(strings.ToLower(name)))
	return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
}

func (keys hostKeys) has(key ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(k ssh.PublicKey) bool { return bytes.Equal(k.Marshal(), key.Marshal()) })
}

// algorithms returns those of the pinned keys, which keeps a host with several keys from showing another.
func (keys hostKeys) algorithms() []string {
	var names []string
	for _, key := range keys {
		if key.Type() == ssh.KeyAlgoRSA {
			names = append(names, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			names = append(names, key.Type())
		}
	}
	return names
}
