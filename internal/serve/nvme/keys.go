package nvme

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"regexp"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// Keys are the DH-HMAC-CHAP secrets that hosts prove themselves with and, optionally, that the subsystem answers with.
type Keys struct {
	Host       string `json:"host"`
	Controller string `json:"controller,omitempty"`
	// Source names where the keys are kept. Subsystems with one source never disagree: they are in the middle of a rotation.
	Source string `json:"source,omitempty"`
}

// Format keeps the keys out of whatever fmt prints.
func (Keys) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, "(hidden)") }

func (k Keys) equal(other Keys) bool { return k.Host == other.Host && k.Controller == other.Controller }

func (k Keys) agree(other Keys) bool {
	return k.equal(other) || k.Source != "" && k.Source == other.Source
}

// Validate refuses keys that the kernel would take, only to fail every connection. Its errors never quote them.
func (k Keys) Validate() error {
	const advice = "is not a whole key of the form DHHC-1:00:...: make one with nvme gen-dhchap-key"
	switch {
	case !validKey(k.Host):
		return serve.Refuse(serve.Invalid, "the host key %s", advice)
	case k.Controller != "" && !validKey(k.Controller):
		return serve.Refuse(serve.Invalid, "the controller key %s", advice)
	case k.Host == k.Controller:
		return serve.Refuse(serve.Invalid, "the host key and the controller key are the same, so either side could pass for the other: make two")
	}
	return nil
}

var keyPattern = regexp.MustCompile(`^DHHC-1:0[0-3]:([A-Za-z0-9+/=]+):$`)

// validKey checks for 32, 48 or 64 bytes, followed by their CRC.
func validKey(key string) bool {
	match := keyPattern.FindStringSubmatch(key)
	if match == nil {
		return false
	}
	data, err := base64.StdEncoding.DecodeString(match[1])
	size := len(data) - crc32.Size
	return err == nil && (size == 32 || size == 48 || size == 64) &&
		binary.LittleEndian.Uint32(data[size:]) == crc32.ChecksumIEEE(data[:size])
}
