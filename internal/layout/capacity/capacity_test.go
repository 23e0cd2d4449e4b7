package capacity

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The figures are of new pools on sparse files, with OpenZFS 2.3.9.
func TestSpaceIsWhatZFSReports(t *testing.T) {
	const fourTB, fiveTB, twelveTB = 4000787030016, 5000981078016, 12000138625024
	times := func(count int, v Vdev) []Vdev { return slices.Repeat([]Vdev{v}, count) }
	for _, c := range []struct {
		file  int64
		vdevs []Vdev
		want  Space
	}{
		{fiveTB, times(8, Vdev{Width: 1}), Space{39994735460352, 39788577030144}},
		{fiveTB, times(1, Vdev{Width: 8, Parity: 1}), Space{39994735460352, 33530004373504}},
		{fiveTB, times(2, Vdev{Width: 4, Parity: 1}), Space{39994735460352, 28921236029440}},
		{fiveTB, times(1, Vdev{Width: 8, Parity: 2}), Space{39994735460352, 28296318287872}},
		{fiveTB, times(1, Vdev{Width: 8, Parity: 3}), Space{39994735460352, 22672058613760}},
		{fiveTB, times(2, Vdev{Width: 4, Parity: 2}), Space{39994735460352, 19235011035136}},
		{fiveTB, times(4, Vdev{Width: 2}), Space{19997367730176, 19859928776704}},
		{fourTB, times(1, Vdev{Width: 6, Parity: 2}), Space{24000277250048, 15847120699392}},
		{fourTB, times(1, Vdev{Width: 7, Parity: 2}), Space{28003186769920, 18513120985088}},
		{fourTB, []Vdev{{Width: 18, Parity: 2}, {Width: 6, Parity: 2}}, Space{96001109000192, 79832234852352}},
		{twelveTB, times(1, Vdev{Width: 11, Parity: 2}), Space{131992934940672, 100404054458368}},
		{twelveTB, times(1, Vdev{Width: 11, Parity: 3}), Space{131992934940672, 95763677839360}},
		{twelveTB, times(1, Vdev{Width: 12, Parity: 2}), Space{143984483631104, 109538241937408}},
		{twelveTB, times(1, Vdev{Width: 24, Parity: 2, Data: 8, Spares: 2}), Space{263985366384640, 210741496303008}},
		{512110190592, times(1, Vdev{Width: 2}), Space{511101108224, 495263416320}},
	} {
		for i := range c.vdevs {
			c.vdevs[i].Member = c.file
		}
		assert.Equal(t, c.want, Of(c.vdevs), "%+v", c.vdevs)
	}
}

func TestWholeDiskLosesTheTableAndTheReservedPartition(t *testing.T) {
	assert.EqualValues(t, 246*mib, WholeDisk(256*mib))
	assert.Zero(t, WholeDisk(mib))
}

func TestVdevWithoutRoomHasNoSpace(t *testing.T) {
	assert.Zero(t, Of([]Vdev{{Width: 3, Parity: 1, Data: 2, Member: 8 * mib}}))
}
