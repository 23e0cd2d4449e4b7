package nfs

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplacesGroups(t *testing.T) {
	// As Linux 6.1 and 6.12 show an answer without groups.
	const taken, void = "#uid cnt: gids...\n0 1: 0\n2147483646 0:\n", "#uid cnt: gids...\n# 2147483646 0:\n"
	for name, c := range map[string]struct {
		account, manageGIDs, cache string
		replaces, asksKernel       bool
	}{
		"an account of the server":     {account: "me:x:1000:1000::/:/bin/sh", manageGIDs: "y\n", cache: void, replaces: true},
		"a kernel that takes no group": {manageGIDs: "Yes\n", cache: taken, replaces: true, asksKernel: true},
		"a kernel that keeps them":     {manageGIDs: "y\n", cache: void, asksKernel: true},
		"manage-gids is off":           {manageGIDs: "n\n", cache: taken},
		"manage-gids is not set":       {cache: taken},
	} {
		h, s := serving(t)
		if h.outputs = map[string]string{"getent": c.account, "nfsconf": c.manageGIDs}; c.manageGIDs == "" {
			h.broken = "nfsconf"
		}
		h.write(groupCacheDir+"/channel", "")
		h.write(groupCacheDir+"/content", c.cache)
		replaces, err := s.ReplacesGroups(t.Context(), 1000)
		require.NoError(t, err, name)
		assert.Equal(t, c.replaces, replaces, name)
		assert.Equal(t, c.asksKernel, h.read(groupCacheDir+"/channel") != "", name)
	}
}

func TestKeptGroupsAreProbedOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, s := serving(t)
		replaces := func(uid uint32) bool {
			replaces, err := s.ReplacesGroups(t.Context(), uid)
			require.NoError(t, err)
			return replaces
		}
		h.outputs = map[string]string{"nfsconf": "n\n"}
		assert.False(t, replaces(1000))
		h.outputs["getent"] = "me:x:1000:1000::/:/bin/sh"
		assert.False(t, replaces(1000))
		assert.True(t, replaces(1001))
		time.Sleep(keptGroupsFor + time.Second)
		assert.True(t, replaces(1000))
	})
}
