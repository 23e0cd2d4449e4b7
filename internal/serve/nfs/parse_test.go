package nfs

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

func TestWhatExportfsMadeOfOurFileNeedsNoChange(t *testing.T) {
	exports := parseOwn(fixture("own.exports"))
	require.Len(t, exports, 2)
	assert.Equal(t, fixture("own.exports"), header+exports[0].line()+exports[1].line())
	// In the second, another export has made exportfs list 192.0.2.12 under its host's name.
	for _, etab := range []string{"etab", "etab-host-name"} {
		for _, e := range exports {
			live := parseTable(fixture(etab))[e.Path]
			missing, surplus := diff(e, live)
			assert.Empty(t, missing, etab)
			assert.Empty(t, surplus, etab)

			first := e.rules()[0].client
			e.Clients = slices.Clone(e.Clients)
			e.Clients[0].RootSquash = !e.Clients[0].RootSquash
			missing, _ = diff(e, live)
			require.Len(t, missing, 1, etab)
			assert.Equal(t, first, missing[0].client)

			e.Clients = e.Clients[1:]
			_, surplus = diff(e, live)
			assert.Equal(t, live[:1], surplus, etab)
		}
	}
}

func TestParseTheFileOfSharenfs(t *testing.T) {
	const path = "/fixserve/my films"
	assert.Equal(t,
		table{path: {{path, "192.0.2.0/24", []string{"sec=sys", "rw", "no_subtree_check", "mountpoint"}}}},
		parseTable(fixture("zfs.exports")))
	assert.Empty(t, parseOwn(fixture("zfs.exports")))
}

func TestParseTheSyntaxThatPeopleWrite(t *testing.T) {
	for text, want := range map[string][]rule{
		"/a":                          {{"/a", "*", nil}},
		"/a/ (ro) # b(rw)":            {{"/a", "*", []string{"ro"}}},
		`"/a b" -ro c d(sync)`:        {{"/a b", "c", []string{"ro"}}, {"/a b", "d", []string{"ro", "sync"}}},
		"  /a#b c \\\n\t@d(rw)\r\n#e": {{"/a#b", "c", nil}, {"/a#b", "@d", []string{"rw"}}},
	} {
		assert.Equal(t, table{want[0].path: want}, parseTable(text), text)
	}
}

func TestNoBadLineHidesTheNext(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		bad := rapid.StringMatching(`[-/ab "#()\\,07\n]{0,30}`).Draw(t, "bad")
		require.Contains(t, slices.Collect(maps.Keys(parseTable(bad+" \n/good c(rw)\n"))), "/good")
	})
}

func TestOnlyTheVisibleTopOfADatasetCountsAsMounted(t *testing.T) {
	mounts := serve.ParseMounts(fixture("mountinfo"))
	assert.NoError(t, mounts.Require("fixserve/a", "/fixserve/a"))
	assert.NoError(t, mounts.Require("fixserve/my films", "/fixserve/my films"))
	for _, c := range []struct{ dataset, path, says string }{
		{"fixserve/ab", "/fixserve/ab", "not mounted"},
		{"fixserve/a", "/fixserve/a/sub", "not mounted"},
		{"fixserve/hidden", "/root/fixserve/over/hidden", "not mounted"},
		{"fixserve/b", "/fixserve/a", "shows a mount of fixserve/a"},
		{"fixserve/a", "/root/fixserve/bind", "unmount that"},
		{"fixserve/covered", "/fixserve/covered", "shows a mount of tmpfs"},
	} {
		requireRefusal(t, mounts.Require(c.dataset, c.path), serve.Unavailable, c.says)
	}
}
