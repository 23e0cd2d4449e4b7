package zfs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestVdevArgs(t *testing.T) {
	assert.Equal(t, "/s raidz2 /a /b /c log /l mirror /m /n spare /x", strings.Join(vdevArgs([]NewVdev{
		{"spare", "stripe", []string{"/x"}},
		{"log", "mirror", []string{"/m", "/n"}},
		{"data", "raidz2", []string{"/a", "/b", "/c"}},
		{"log", "stripe", []string{"/l"}},
		{"data", "stripe", []string{"/s"}},
	}), " "))
}

var roles = []string{"data", "special", "dedup", "log", "cache", "spare"}

// asZpoolReads follows the grammar in zpool-create(8).
func asZpoolReads(args []string) (vdevs []NewVdev) {
	role, grouped := "data", false
	for _, arg := range args {
		switch {
		case slices.Contains(roles, arg):
			role, grouped = arg, false
		case arg[0] != '/':
			vdevs, grouped = append(vdevs, NewVdev{Role: role, Type: arg}), true
		case grouped:
			vdevs[len(vdevs)-1].Paths = append(vdevs[len(vdevs)-1].Paths, arg)
		default:
			vdevs = append(vdevs, NewVdev{role, "stripe", []string{arg}})
		}
	}
	return vdevs
}

func TestNoDiskJoinsAnotherVdev(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var vdevs []NewVdev
		for i, role := range rapid.SliceOfN(rapid.SampledFrom(roles), 1, 12).Draw(t, "roles") {
			v := NewVdev{role, "stripe", []string{fmt.Sprint("/a", i)}}
			if role != "cache" && role != "spare" && rapid.Bool().Draw(t, "redundant") {
				v.Type, v.Paths = "mirror", append(v.Paths, fmt.Sprint("/b", i))
			}
			vdevs = append(vdevs, v)
		}
		assert.ElementsMatch(t, vdevs, asZpoolReads(vdevArgs(vdevs)))
	})
}
