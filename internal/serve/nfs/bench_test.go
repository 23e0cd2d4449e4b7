package nfs

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkSettledShare is what each share, and each filesystem without one, costs when its pool has been read again.
func BenchmarkSettledShare(b *testing.B) {
	for _, count := range []int{100, 1000} {
		h := newFakeHost(b, b.TempDir())
		var exports []Export
		for i := range count {
			exports = append(exports, share(fmt.Sprint("share", i), "192.0.2.0/24"))
		}
		h.mount(exports...)
		h.write(ownFile, render(exports))
		h.reexport()
		s, e := h.server(), exports[0]
		require.NoError(b, s.Serve(b.Context(), e))
		b.Run(fmt.Sprint("shared/", count), func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, errors.Join(s.Serve(b.Context(), e), s.CheckRoot(b.Context(), e.Clients)))
			}
		})
		b.Run(fmt.Sprint("unshared/", count), func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, s.Withdraw(b.Context(), "other"))
			}
		})
		require.Empty(b, h.commands)
	}
}
