package tuning_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/node/boot"
	"github.com/zfs-operator/zfs-operator/internal/node/tuning"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
)

func limits(low, high int64) tuning.Settings {
	return tuning.Settings{ARCMin: low << 20, ARCMax: high << 20}
}

func parameter(name, value string) tuning.Settings {
	return tuning.Settings{Parameters: map[string]string{name: value}}
}

func TestARCGoesFromAnyLimitsToAnyOthers(t *testing.T) {
	cases := map[[2]int64][2]int64{
		{0, 0}: {512, 8192}, {0, 64}: {32, 64}, {0, 512}: {256, 512}, {0, 1024}: {512, 1024},
		{64, 0}: {64, 8192}, {64, 128}: {64, 128}, {9000, 10000}: {9000, 10000},
	}
	h := fakenode.New(t)
	for first := range cases {
		for second := range cases {
			for _, spec := range [][2]int64{first, second} {
				require.NoError(t, h.Start().Tuning.Apply(limits(spec[0], spec[1])), "%v, then %v", first, second)
				require.Equal(t, cases[spec], h.ARC(), "%v, then %v", first, second)
			}
			h.ForgetCalls()
			require.NoError(t, h.Start().Tuning.Apply(limits(second[0], second[1])))
			require.Empty(t, h.Changes())
		}
	}
	require.NoError(t, h.Start().Tuning.Apply(tuning.Settings{}))
	assert.Equal(t, []string{"0", "0"}, []string{h.Parameter("zfs_arc_min"), h.Parameter("zfs_arc_max")})
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	for _, c := range [][3]string{
		{"l2arc_write_max", "201001001", "201001001"}, {"l2arc_write_max", "64Mi", "67108864"}, {"l2arc_write_max", "1g", "1073741824"},
		{"l2arc_write_max", "0x10", "16"}, {"l2arc_write_max", "010", "10"}, {"l2arc_noprefetch", "false", "0"}, {"l2arc_noprefetch", "Off", "0"},
		{"zfs_vdev_raidz_impl", "scalar", "cycle fastest original [scalar]"},
	} {
		h := fakenode.New(t)
		before := h.Parameter(c[0])
		for range 2 {
			require.NoError(t, h.Start().Tuning.Apply(parameter(c[0], c[1])))
		}
		assert.Equal(t, c[2], h.Parameter(c[0]))
		assert.Len(t, h.Changes(), 1)
		require.NoError(t, h.Start().Tuning.Apply(tuning.Settings{}))
		assert.Equal(t, before, h.Parameter(c[0]))
	}
}

func TestBadSettingsAreExplainedAndNotKept(t *testing.T) {
	for want, settings := range map[string]tuning.Settings{
		"at least 64Mi":                 limits(0, 63),
		"memory of 16384Mi":             limits(0, 16384),
		"at least 32Mi":                 limits(31, 0),
		"maximum of 8192Mi":             limits(9000, 0),
		"maximum of 128Mi":              limits(128, 128),
		"set spec.arc.max instead":      parameter("zfs_arc_max", "1G"),
		"did you mean l2arc_write_max?": parameter("l2arc_writemax", "1"),
		"is not the name":               parameter("../version", "1"),
		"write a whole number":          parameter("l2arc_write_max", "lots"),
		"one word or number":            parameter("l2arc_write_max", ""),
		"ZFS refuses -1":                parameter("l2arc_write_max", "-1"),
		"l2arc_noprefetch as 0":         parameter("l2arc_noprefetch", "4G"),
		"/etc/modprobe.d":               parameter("zvol_threads", "8"),
	} {
		h := fakenode.New(t)
		var refused *tuning.InvalidError
		require.ErrorAs(t, h.Start().Tuning.Apply(settings), &refused, want)
		assert.Contains(t, refused.Message, want)
		assert.Equal(t, [2]int64{512, 8192}, h.ARC())
		assert.Equal(t, "1", h.Parameter("l2arc_noprefetch"))
		_, kept, err := h.Start().Tuning.Saved()
		require.NoError(t, err)
		assert.False(t, kept, want)
	}
}

func TestTheLastGoodSettingsComeBackAtBoot(t *testing.T) {
	h := fakenode.New(t)
	settings := parameter("l2arc_write_max", "1M")
	settings.ARCMax = 256 << 20
	require.NoError(t, h.Start().Tuning.Apply(settings))
	settings.Parameters["l2arc_write_max"] = "lots"
	require.Error(t, h.Start().Tuning.Apply(settings))

	h.ReloadModule()
	require.NoError(t, boot.Restore(t.Context(), h.Start()))
	assert.Equal(t, [2]int64{128, 256}, h.ARC())
	assert.Equal(t, "1048576", h.Parameter("l2arc_write_max"))
	require.NoError(t, h.Start().Tuning.Apply(tuning.Settings{}))
	assert.Equal(t, [2]int64{512, 8192}, h.ARC())
}

func TestACrashAfterAWriteLosesNoOriginal(t *testing.T) {
	h := fakenode.New(t)
	h.Intercept(func(_ string, run func() error) error { panic(run()) })
	require.Panics(t, func() { _ = h.Start().Tuning.Apply(limits(0, 1024)) })
	h.Intercept(nil)
	require.NoError(t, h.Start().Tuning.Apply(tuning.Settings{}))
	assert.Equal(t, [2]int64{512, 8192}, h.ARC())
}
