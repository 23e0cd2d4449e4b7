package controller

import (
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// FuzzParameters checks that no parameter leads out of the pool, or sets a property that would move a volume.
func FuzzParameters(f *testing.F) {
	for _, seed := range [][2]string{
		{"parent", "k8s/my volumes"}, {"parent", "../other"}, {"parent", "a@b"}, {"protocol", " NFS\r"}, {"blockSize", "16k"},
		{"poolSelector", "tier in (a,"}, {"zfs/Mountpoint", "/etc"}, {"zfs/compression", "ZSTD"}, {"zfs/a:b", "c\nd"}, {"sparse", "yes"},
	} {
		f.Add(seed[0], seed[1], false)
	}
	f.Fuzz(func(t *testing.T, key, value string, zvol bool) {
		parameters := map[string]string{"pool": "tank", key: value}
		if c, err := parseClass(parameters); err != nil {
			assert.Equal(t, codes.InvalidArgument, status.Code(err))
		} else {
			assert.Equal(t, "/tank/"+c.parent, path.Clean("/tank/"+c.parent))
			assert.False(t, strings.ContainsAny(c.parent, "@#%\n"), c.parent)
			assert.Contains(t, protocols, c.protocol)
		}
		properties, _ := parseProperties(parameters, zvol)
		for name := range properties {
			assert.NotContains(t, reservedProperties, name)
		}
	})
}
