package smb

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkSettledShare is what each share costs when its pool has been read again.
func BenchmarkSettledShare(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			m := newMachine(b)
			s := m.start()
			var share Share
			var mounts strings.Builder
			for i := range count {
				name := fmt.Sprint("share", i)
				share = Share{Owner: name, Name: name, Dataset: "tank/" + name, Path: "/tank/" + name, Users: []User{alice}, UID: 1000, GID: 1000}
				s.records[name] = record{Share: share}
				fmt.Fprintf(&mounts, "%d 1 0:%[1]d / %s rw - zfs %s rw\n", i+2, share.Path, share.Dataset)
			}
			m.mount(mounts.String())
			require.NoError(b, s.Serve(b.Context(), share))
			for b.Loop() {
				require.NoError(b, s.Serve(b.Context(), share))
			}
		})
	}
}
