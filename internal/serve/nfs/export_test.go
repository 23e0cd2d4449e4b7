package nfs

import (
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// share exports tank/name to networks, each writable unless it ends in " ro".
func share(name string, networks ...string) Export {
	e := Export{
		Owner: name, Dataset: "tank/" + name, Path: "/tank/" + name,
		FSID: fmt.Sprintf("%08x-0000-4000-8000-00000000000a", crc32.ChecksumIEEE([]byte(name))),
	}
	for _, text := range networks {
		text, readOnly := strings.CutSuffix(text, " ro")
		e.Clients = append(e.Clients, Client{Network: netip.MustParsePrefix(text), ReadOnly: readOnly, RootSquash: true})
	}
	return e
}

func requireRefusal(t require.TestingT, err error, kind serve.RefusalKind, says string) {
	var refusal *serve.Refusal
	require.ErrorAs(t, err, &refusal)
	require.Equal(t, kind, refusal.Kind, refusal.Message)
	require.Contains(t, refusal.Message, says)
}

func mustNormalize(t require.TestingT, e Export) Export {
	e, err := e.normalized()
	require.NoError(t, err)
	return e
}

// anyClients draws from so few addresses that networks often overlap.
func anyClients() *rapid.Generator[[]Client] {
	client := rapid.Custom(func(t *rapid.T) Client {
		addr := netip.MustParseAddr(rapid.SampledFrom([]string{"192.0.2.1", "192.0.2.200", "2001:db8::1", "2001:db8:1::1"}).Draw(t, "address"))
		bits := rapid.OneOf(rapid.IntRange(0, addr.BitLen()), rapid.Just(addr.BitLen())).Draw(t, "bits")
		return Client{Network: netip.PrefixFrom(addr, bits).Masked(), ReadOnly: rapid.Bool().Draw(t, "readOnly"), RootSquash: rapid.Bool().Draw(t, "rootSquash")}
	})
	return rapid.SliceOfNDistinct(client, 0, 6, func(c Client) netip.Prefix { return c.Network })
}

func TestParseNetwork(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.7":            "192.0.2.7/32",
		"192.0.2.7/24":         "192.0.2.0/24",
		"192.0.2.7/0":          "0.0.0.0/0",
		"2001:DB8::7":          "2001:db8::7/128",
		"2001:db8::7/64":       "2001:db8::/64",
		"::ffff:192.0.2.7":     "192.0.2.7/32",
		"::ffff:192.0.2.7/120": "192.0.2.0/24",
	} {
		got, err := ParseNetwork(text)
		require.NoError(t, err)
		assert.Equal(t, want, got.String())
	}
	for _, text := range []string{"", "*", "nas.example", "192.0.2.0/33", "192.0.2.1(rw)", "192.0.2.1\n", "fe80::1%eth0"} {
		_, err := ParseNetwork(text)
		requireRefusal(t, err, serve.Invalid, "not an IP address")
	}
}

func TestBadExportsChangeNothing(t *testing.T) {
	h := newFakeHost(t, t.TempDir())
	before := h.files()
	for _, c := range []struct {
		says string
		edit func(*Export)
	}{
		{"cannot name an owner", func(e *Export) { e.Owner = "a\n/ *(rw)" }},
		{"name of a dataset", func(e *Export) { e.Dataset = "" }},
		{"plain absolute", func(e *Export) { e.Path = "tank/a" }},
		{"plain absolute", func(e *Export) { e.Path = "/tank/../etc" }},
		{"plain absolute", func(e *Export) { e.Path = "/" }},
		{"control characters", func(e *Export) { e.Path = "/tank/a\n/etc" }},
		{"backslash", func(e *Export) { e.Path = `/tank/a\057b` }},
		{"at most", func(e *Export) { e.Path = "/" + strings.Repeat("a", maxPath) }},
		{"not a UUID", func(e *Export) { e.FSID = "0" }},
		{"not a UUID", func(e *Export) { e.FSID += ",crossmnt" }},
		{"no network", func(e *Export) { e.Clients = []Client{{}} }},
		{"same network, 192.0.2.0/24", func(e *Export) { *e = share("a", "192.0.2.1/24", "192.0.2.2/24 ro") }},
	} {
		e := share("a", "192.0.2.0/24")
		c.edit(&e)
		requireRefusal(t, h.server().Serve(t.Context(), e), serve.Invalid, c.says)
	}
	assert.Equal(t, before, h.files())
	assert.Empty(t, h.commands)
}

func TestRender(t *testing.T) {
	e := share("a", "0.0.0.0/0 ro", "2001:db8::/64", "192.0.2.12/32")
	e.Path, e.Dataset, e.Clients[2].RootSquash = `/tank/my "#1"`, "tank/my 1", false
	rest := ",sync,no_subtree_check,mountpoint,fsid=" + e.FSID + ")"
	const snapshots = ",sync,no_subtree_check,crossmnt,fsid=1311292864,nohide)"
	assert.Equal(t,
		header+`/tank/my\040\042\0431\042`+
			" 192.0.2.12(rw,no_root_squash"+rest+
			" 0.0.0.0/0.0.0.0(ro,root_squash"+rest+
			" 2001:db8::/64(rw,root_squash"+rest+
			` # a tank/my\0401`+"\n"+
			`/tank/my\040\042\0431\042/.zfs/snapshot`+
			" 192.0.2.12(ro,no_root_squash"+snapshots+" 0.0.0.0/0.0.0.0(ro,root_squash"+snapshots+" 2001:db8::/64(ro,root_squash"+snapshots+"\n",
		render([]Export{share("nobody"), mustNormalize(t, e)}))
	assert.Empty(t, render([]Export{share("nobody")}))
}

func TestAnyAcceptedExportIsOneLineThatReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := share("a")
		e.Owner = rapid.StringMatching(`[!-~]{1,8}`).Draw(t, "owner")
		e.Path += rapid.StringMatching(`([ "#\\()*,:é-]|[a89]|/x){0,12}`).Draw(t, "path")
		e.Clients = anyClients().Filter(func(c []Client) bool { return len(c) > 0 }).Draw(t, "clients")
		e = mustNormalize(t, e)

		file := render([]Export{e})
		require.Equal(t, 3, strings.Count(file, "\n"))
		require.Equal(t, table{e.Path: e.rules(), e.Path + "/.zfs/snapshot": withSnapshots([]Export{e})[1].rules()}, parseTable(file))
		require.Equal(t, []Export{e}, parseOwn(file))
	})
}

func TestANetworkComesBeforeThoseThatHoldIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := share("a")
		e.Clients = anyClients().Draw(t, "clients")
		sorted := mustNormalize(t, e).Clients
		for i, first := range sorted {
			for _, later := range sorted[i+1:] {
				require.False(t, first.Network.Overlaps(later.Network) && first.Network.Bits() < later.Network.Bits())
			}
		}
		slices.Reverse(e.Clients)
		require.Equal(t, sorted, mustNormalize(t, e).Clients)
	})
}
