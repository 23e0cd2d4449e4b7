package pool_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCatchUpReadsNoMoreThanHasChanged(t *testing.T) {
	var burst []string
	for i := range 40 {
		burst = append(burst, fmt.Sprint("/idle", i))
	}
	for name, c := range map[string]struct {
		others  int
		byHand  string
		changed []string
		read    string
	}{
		"nothing":               {400, "", nil, ""},
		"a property":            {400, "zfs set atime=off POOL/ab", []string{"/ab", "/ab"}, "POOL/ab root"},
		"a child, then its top": {400, "zfs create POOL/a/new", []string{"/a/new", "/a"}, "POOL/a root"},
		"a destruction":         {400, "zfs destroy POOL/a/child", []string{"/a/child"}, "POOL/a/child root"},
		"a rename":              {400, "zfs rename POOL/a POOL/b", []string{"/a", "/b"}, "POOL/a POOL/b root"},
		"the root":              {400, "", []string{"/ab", ""}, "POOL"},
		"a burst":               {400, "", burst, "POOL"},
		"a small pool":          {0, "zfs set atime=off POOL/ab", []string{"/ab"}, "POOL"},
	} {
		t.Run(name, func(t *testing.T) {
			h, p := loaded(t)
			for i := range c.others {
				h.ByHand(fmt.Sprint("zfs create -o canmount=off POOL/idle", i))
			}
			require.NoError(t, p.Resync(t.Context()))
			if c.byHand != "" {
				h.ByHand(c.byHand)
			}
			h.ForgetCalls()
			for _, tree := range c.changed {
				p.Changed(poolName + tree)
			}
			require.NoError(t, p.CatchUp(t.Context()))

			var read []string
			for _, call := range h.Calls("") {
				if strings.Contains(call, " -Hpr ") {
					read = append(read, strings.Replace(call[strings.LastIndex(call, " ")+1:], poolName, "POOL", 1))
				} else {
					read = append(read, "root")
				}
			}
			assert.Equal(t, c.read, strings.Join(read, " "))
			cached, err := p.List(t.Context())
			require.NoError(t, err)
			fresh, err := p.ReadAll(t.Context())
			require.NoError(t, err)
			assert.Equal(t, fresh, cached)
		})
	}
}
