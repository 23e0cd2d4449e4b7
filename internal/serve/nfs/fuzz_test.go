package nfs

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// FuzzExport checks that an accepted export makes one line and one for its snapshots, which read back as that export and no more.
func FuzzExport(f *testing.F) {
	for _, path := range []string{"/tank/media", `/tank/a "b" #c`, "/tank/größe", "/tank/x *(rw)", "/tank/a\n/ *(rw)", `/tank/\040`, "/tank/../etc"} {
		f.Add("media", "tank/my media", path, "192.0.2.0/24")
	}
	f.Add("-o", "-f", "/-x", "::ffff:192.0.2.1")
	f.Add("#", `tank\`, `/a\`, "::/0")
	f.Fuzz(func(t *testing.T, owner, dataset, path, client string) {
		network, err := ParseNetwork(client)
		if err != nil {
			return
		}
		e, err := Export{Owner: owner, Dataset: dataset, Path: path, FSID: "0f0e0d0c-0b0a-4908-8706-050403020100", Clients: []Client{{Network: network, RootSquash: true}}}.normalized()
		if err != nil {
			return
		}
		file := render([]Export{e})
		assert.Equal(t, 3, strings.Count(file, "\n"), file)
		assert.Equal(t, table{path: e.rules(), path + "/.zfs/snapshot": withSnapshots([]Export{e})[1].rules()}, parseTable(file))
		assert.Equal(t, []Export{e}, parseOwn(file))
	})
}

// FuzzExportsFile checks that a line counts as ours only if we would have written it.
func FuzzExportsFile(f *testing.F) {
	f.Add("/srv \"a b\" -ro \\\n host(rw,fsid=1) # note\n\"/x\n")
	f.Add("/tank/a 192.0.2.1(rw,root_squash,sync,no_subtree_check,mountpoint,fsid=0f0e0d0c-0b0a-4908-8706-050403020100) # a tank/a\n")
	f.Fuzz(func(t *testing.T, file string) {
		assert.NotContains(t, parseTable(file), "")
		for _, e := range parseOwn(file) {
			assert.Contains(t, file, e.line())
		}
	})
}
