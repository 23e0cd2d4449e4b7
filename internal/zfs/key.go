package zfs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// MarkKeySecret, on an encryption root, names the Secret whose key was last seen to fit.
const MarkKeySecret = MarkPrefix + "key-secret"

// MarkKeyReleased is on an encryption root whose Dataset was deleted, until that is applied again.
const MarkKeyReleased = MarkPrefix + "key-released"

// KeyFormat is a value of the property keyformat.
type KeyFormat string

// The formats of keys. A Key is never Raw: one in Hex fits a dataset that has the same bytes as a raw key.
const (
	Passphrase KeyFormat = "passphrase"
	Hex        KeyFormat = "hex"
	Raw        KeyFormat = "raw"
)

// The limits of ZFS, in bytes.
const (
	minPassphrase = 8
	maxPassphrase = 512
	keyLength     = 32
)

// ErrWrongKey means that a key does not fit.
var ErrWrongKey = errors.New("the key does not fit")

// Key unlocks an encryption root. It leaves this package only as a command's standard input.
type Key struct {
	format KeyFormat
	// text is a pointer so that no way of printing a Key shows it.
	text *string
}

// ParsePassphrase takes one line that a person could type at the prompt of zfs load-key. The line's end is not part of it.
// Its errors do not quote the text.
func ParsePassphrase(text string) (Key, error) {
	text = strings.TrimRight(text, "\r\n")
	switch {
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' && r != '\n' }):
		return Key{}, errors.New("a passphrase is text that can be typed; write random bytes as hex")
	case strings.Contains(text, "\n"):
		return Key{}, errors.New("a passphrase is one line, since ZFS would ignore the others")
	case len(text) < minPassphrase || len(text) > maxPassphrase:
		return Key{}, fmt.Errorf("a passphrase has %d to %d bytes", minPassphrase, maxPassphrase)
	}
	return Key{Passphrase, &text}, nil
}

// ParseHex takes 64 digits in any letter case. White space is ignored, as xxd and od put some in.
// Its errors do not quote the text.
func ParseHex(text string) (Key, error) {
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	if raw, err := hex.DecodeString(text); err != nil || len(raw) != keyLength {
		return Key{}, errors.New("a hex key has 64 hexadecimal digits, as from openssl rand -hex 32")
	}
	return Key{Hex, &text}, nil
}

// Format is Passphrase or Hex.
func (k Key) Format() KeyFormat { return k.format }

// MatchesFormat reports whether the key could fit a dataset with this format.
func (k Key) MatchesFormat(format KeyFormat) bool {
	return (k.format == Passphrase) == (format == Passphrase)
}

// Hash tells keys apart. It would let a passphrase be guessed, so it must stay in memory.
func (k Key) Hash() [sha256.Size]byte { return sha256.Sum256([]byte(string(k.format) + *k.text)) }

func (k Key) input(format KeyFormat) []byte {
	if format == Raw {
		raw, _ := hex.DecodeString(*k.text) // ParseHex has checked it
		return raw
	}
	return []byte(*k.text + "\n")
}

// encrypt adds the key to a command that creates a dataset. flag is its option for that dataset's properties.
func (k Key) encrypt(cmd host.Command, flag string) host.Command {
	properties := Properties{"encryption": "on"}
	maps.Copy(properties, k.properties())
	cmd.Args, cmd.Stdin = slices.Insert(cmd.Args, 1, properties.options(flag)...), k.input(k.format)
	return cmd
}

// With prompt, ZFS reads the key from its standard input and keeps no path to it.
func (k Key) properties() Properties {
	return Properties{"keyformat": string(k.format), "keylocation": "prompt"}
}

// IsEncryptionRoot reports whether the dataset has a key of its own.
func (d *Dataset) IsEncryptionRoot() bool { return d.EncryptionRoot == d.Name }

// LoadKey unlocks an encryption root and all that shares its key. It mounts nothing.
func (c *Client) LoadKey(ctx context.Context, root *Dataset, key Key) error {
	return c.offerKey(ctx, change("zfs", "load-key", "-L", "prompt", root.Name), root, key)
}

// CheckKey returns nil if the key fits, whether one is loaded or not. A passphrase takes ZFS a while.
func (c *Client) CheckKey(ctx context.Context, root *Dataset, key Key) error {
	return c.offerKey(ctx, read("zfs", "load-key", "-n", "-L", "prompt", root.Name), root, key)
}

func (c *Client) offerKey(ctx context.Context, cmd host.Command, root *Dataset, key Key) error {
	if !key.MatchesFormat(root.KeyFormat) {
		return ErrWrongKey
	}
	cmd.Stdin = key.input(root.KeyFormat)
	err := c.do(ctx, PoolOf(root.Name), cmd)
	if exit, ok := errors.AsType[*host.ExitError](err); ok && strings.Contains(exit.Stderr, "Incorrect key provided") {
		return ErrWrongKey
	}
	return err
}

// UnloadKey locks an encryption root, unless something that shares its key is mounted or open.
func (c *Client) UnloadKey(ctx context.Context, root string) error {
	return c.changeDataset(ctx, root, "unload-key")
}

// ChangeKeyCommand is what ChangeKey runs.
func ChangeKeyCommand(root string, key Key) string { return changeKey(root, key).String() }

func changeKey(root string, key Key) host.Command {
	cmd := change("zfs", slices.Concat([]string{"change-key"}, key.properties().options("-o"), []string{root})...)
	cmd.Stdin = key.input(key.format)
	return cmd
}

// ChangeKey gives an encryption root whose key is loaded another, in one transaction.
func (c *Client) ChangeKey(ctx context.Context, root string, key Key) error {
	return c.do(ctx, PoolOf(root), changeKey(root, key))
}
