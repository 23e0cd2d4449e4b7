package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// offline has no cluster.
func offline(t *testing.T) *rig {
	t.Setenv("KUBECONFIG", t.TempDir()+"/none")
	return &rig{T: t, ctx: t.Context()}
}

// The figures are of new pools on sparse files, with OpenZFS 2.3.9.
func TestCapacityIsNearWhatZFSReports(t *testing.T) {
	r := offline(t)
	for flags, want := range map[string]int64{
		"8 --size 5000981078016 --type stripe":                             39788577030144,
		"8 --size 5000981078016 --type raidz":                              33530004373504,
		"8 --size 5000981078016 --type raidz1 --width 4":                   28921236029440,
		"8 --size 5000981078016 --type raidz2":                             28296318287872,
		"8 --size 5000981078016 --type RAIDZ3":                             22672058613760,
		"8 --size 5000981078016 --type raidz2 --width 4":                   19235011035136,
		"8 --size 5000981078016 --type mirror":                             19859928776704,
		"6 --size 4000787030016 --type raidz2":                             15847120699392,
		"8 --size 4000787030016 --type raidz2 --spares 1":                  18513120985088,
		"24 --size 4000787030016 --type raidz2 --width 18,6":               79832234852352,
		"11 --size 12000138625024 --type raidz2":                           100404054458368,
		"11 --size 12000138625024 --type raidz3":                           95763677839360,
		"12 --size 12000138625024 --type raidz2":                           109538241937408,
		"24 --size 12000138625024 --type draid2 --data 8 --draid-spares 2": 210741496303008,
		"2 --size 512110190592 --type mirror":                              495263416320,
	} {
		assert.InEpsilon(t, want, decode[estimate](r, "capacity --disks "+flags).UsableBytes, 0.01, flags)
	}
}

func TestCapacityComparesLayouts(t *testing.T) {
	out := offline(t).ok("capacity --disks 8 --size 12TB")
	assert.Regexp(t, `4 × mirror of 2 .* any 1 failure, at best 4`, out)
	assert.Regexp(t, `(?m)^raidz2 of 8 .* any 2 failures$`, out)
	assert.Contains(t, offline(t).ok("capacity --disks 90 --size 12TB"), "draid2:8d:3s of 90")
}

func TestSensibleLayoutsPlaceEveryDisk(t *testing.T) {
	for disks := 1; disks <= 300; disks++ {
		layouts := sensibleLayouts(disks, 0)
		require.NotEmpty(t, layouts, disks)
		for _, l := range layouts {
			fitted, err := l.fit(disks)
			require.NoError(t, err)
			require.Equal(t, l, fitted)
		}
	}
}

func TestDiskSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"4000787030016": fourTB, "4T": 4e12, "4tb": 4e12, "4 TB": 4e12, "4Ti": 4 << 40, "4TIB": 4 << 40, "3.84T": 384e10, "256Mi": 256 << 20,
	} {
		size, err := parseDiskSize(text)
		require.NoError(t, err)
		assert.Equal(t, want, size, text)
	}
}

func TestCapacityNamesTheFix(t *testing.T) {
	r := offline(t)
	for flags, want := range map[string]string{
		"--disks 8 --size 4":                                     "add a unit",
		"--disks 8 --size big":                                   "4TB (decimal)",
		"--disks 8 --size 99999999999999999999P":                 "one disk",
		"--disks 0 --size 4T":                                    "--disks is from 1",
		"--disks 7 --size 4T --type mirror":                      "give --spares 1",
		"--disks 9 --size 4T --type raidz2 --width 5 --spares 1": "give --spares 4",
		"--disks 4 --size 4T --type raidz2 --width 6":            "needs 6 disks",
		"--disks 2 --size 4T --type raidz2":                      "at least 3",
		"--disks 8 --size 4T --type raidz2 --width 0":            "at least 3",
		"--disks 8 --size 4T --type draid2 --data 8":             "at least 10",
		"--disks 8 --size 4T --type raidz2 --data 4":             "go with --type draid",
		"--disks 8 --size 4T --type raid5":                       "not one of",
		"--disks 8 --size 4T --width 4":                          "goes with --type",
		"--disks 2 --size 4T --spares 2":                         "lower --spares",
		"--disks 2 --size 4T -o wide":                            "json or yaml",
	} {
		assert.Contains(t, r.fails("capacity "+flags), want)
	}
}
