package zfs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPassphraseIsWhatAPersonWouldType(t *testing.T) {
	for text, typed := range map[string]string{
		"open sesame":            "open sesame",
		"open sesame\n":          "open sesame",
		"open sesame\r\n":        "open sesame",
		"open sesame\n\n":        "open sesame",
		" öffne\tdich \n":        " öffne\tdich ",
		"-o x=$(y) 1":            "-o x=$(y) 1",
		strings.Repeat("a", 512): strings.Repeat("a", 512),
	} {
		key, err := ParsePassphrase(text)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, typed+"\n", string(key.input(Passphrase)))
	}
	for text, cause := range map[string]string{
		"":                       "8 to 512 bytes",
		"sesame7\n":              "8 to 512 bytes",
		strings.Repeat("a", 513): "8 to 512 bytes",
		"open sesame\nand more":  "one line",
		"open sesame\x00more":    "can be typed",
		"open sesame\xff":        "can be typed",
	} {
		_, err := ParsePassphrase(text)
		require.ErrorContains(t, err, cause, "%q", text)
		assert.NotContains(t, err.Error(), "sesame")
	}
}

func TestHexKey(t *testing.T) {
	digits := strings.Repeat("0a", 32)
	for _, text := range []string{digits, strings.ToUpper(digits) + "\n", digits[:60] + "\n" + digits[60:] + "\n"} {
		key, err := ParseHex(text)
		require.NoError(t, err, "%q", text)
		assert.Equal(t, digits+"\n", string(key.input(Hex)))
		assert.Equal(t, strings.Repeat("\n", 32), string(key.input(Raw)))
		assert.True(t, key.MatchesFormat(Hex) && key.MatchesFormat(Raw) && !key.MatchesFormat(Passphrase))
	}
	for _, text := range []string{"", digits[2:], digits + "0a", "zz" + digits[2:]} {
		_, err := ParseHex(text)
		assert.ErrorContains(t, err, "64 hexadecimal digits", "%q", text)
	}
}

func TestKeyGoesOnlyToTheStandardInput(t *testing.T) {
	key, err := ParsePassphrase("open sesame")
	require.NoError(t, err)
	create := NewPool{Name: "tank", Vdevs: []NewVdev{{Role: "data", Type: "stripe", Paths: []string{"/dev/a"}}}, Key: &key}.command()
	assert.Equal(t, "zpool create -O encryption=on -O keyformat=passphrase -O keylocation=prompt tank /dev/a", create.String())
	assert.Equal(t, "open sesame\n", string(create.Stdin))
	assert.Equal(t, "zfs change-key -o keyformat=passphrase -o keylocation=prompt tank", ChangeKeyCommand("tank", key))

	logged, err := json.Marshal(struct{ Key Key }{key})
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v %s", key, &key, key, logged), "sesame")
}
