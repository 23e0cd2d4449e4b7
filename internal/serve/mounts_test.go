package serve

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPathShowsTheMountThatALookupReaches(t *testing.T) {
	table := ParseMounts(`1 0 8:1 / / rw - ext4 /dev/sda rw
2 1 0:2 / /tank/hidden rw - zfs tank/hidden rw
3 1 0:3 / /tank rw - zfs tank rw
4 3 0:4 / /tank/a rw - zfs tank/under rw
5 4 0:5 / /tank/a rw - zfs tank/over rw
6 3 0:6 / /tank/a-b rw - zfs tank/a-b rw
7 5 0:7 / /tank/a/c rw - zfs tank/c rw
`)
	for path, minor := range map[string]uint32{"/": 1, "/tanks": 1, "/tank/hidden": 3, "/tank/a": 5, "/tank/a/b": 5, "/tank/a-b": 6, "/tank/a/c/d": 7} {
		assert.Equal(t, minor, table.Device(path).Minor, path)
	}
	assert.Equal(t, []string{"/tank/a/c", "/tank/a", "/tank/a"}, table.Below("/tank/a"))
}
