package props

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

func TestDiff(t *testing.T) {
	for name, c := range map[string]struct {
		target              Target
		spec, have, managed string
		set, inherit        string
	}{
		"drift is put back":           {Filesystem, "atime=off", "atime=on", "atime", "atime=off", ""},
		"inherited is not enough":     {Filesystem, "atime=on", "", "atime", "atime=on", ""},
		"no quota needs no setting":   {Filesystem, "quota=none refquota=none", "refquota=0", "quota,refquota", "", ""},
		"no limit as 2.1 prints it":   {Filesystem, "snapshot_limit=none", "snapshot_limit=18446744073709551615", "snapshot_limit", "", ""},
		"never named is left alone":   {Filesystem, "", "atime=off quota=5 a:b=c", "", "", ""},
		"dropped is inherited":        {Filesystem, "", "atime=off a:b=c", "a:b,atime,sync", "", "a:b atime"},
		"dropped quota is reset":      {Filesystem, "", "quota=5 canmount=off", "canmount,quota", "quota=none canmount=on", ""},
		"dropped fixed stays":         {Filesystem, "", "utf8only=on", "utf8only", "", ""},
		"unknown in the record stays": {Volume, "", "volsize=5", "volsize", "", ""},
		"zvol stops being sparse":     {Volume, "", "refreservation=0", "refreservation", "refreservation=auto", ""},
		"auto is any reservation":     {Volume, "refreservation=auto", "refreservation=5", "refreservation", "", ""},
		"dropped from a pool":         {Pool, "", "autotrim=on comment=x failmode=wait", "autotrim,comment,failmode", "autotrim=off comment=", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w, err := Parse(pairs[text](c.spec), c.target, zfs.V23)
			require.NoError(t, err)
			change, err := w.Diff(pairs[string](c.have), zfs.Properties{w.mark(): c.managed})
			require.NoError(t, err)
			assert.EqualValues(t, pairs[string](c.set), change.Set)
			assert.Equal(t, c.inherit, strings.Join(change.Inherit, " "))
			assert.Equal(t, c.spec == "" && c.managed != "", change.Record != nil, "the record changes with the names")
		})
	}
}

func TestFixedPropertyCannotChange(t *testing.T) {
	w, err := Parse(pairs[text]("volblocksize=128K sync=always"), Volume, zfs.V23)
	require.NoError(t, err)
	change, err := w.Diff(zfs.Properties{"volblocksize": "16384"}, nil)
	require.ErrorContains(t, err, "fixed as 16384 at creation")
	assert.True(t, change.Empty())
}

func TestXattrOnDependsOnTheSeries(t *testing.T) {
	for series, same := range map[zfs.Series]string{zfs.V21: "dir", zfs.V22: "dir", zfs.V23: "sa", zfs.V24: "sa"} {
		w := Wanted{series: series}
		for _, value := range []string{"sa", "dir", "off"} {
			assert.Equal(t, value == same, w.holds(zfs.Properties{"xattr": "on"}, "xattr", value), "%s on %s", value, series)
			assert.Equal(t, value == same, w.holds(zfs.Properties{"xattr": value}, "xattr", "on"), "%s on %s", value, series)
		}
	}
}

// someValues has at least one for each native property.
var someValues = strings.Fields(`on Off true none auto 0 2 12 4K 1Mi 1.5G all metadata always standard hidden latency wait
	discard posixacl noauto sa dir ZSTD gzip-6 sha512 geom formD mixed legacy /srv/x/`)

func accepted(name string, target Target) []string {
	return slices.DeleteFunc(slices.Clone(someValues), func(value string) bool {
		_, err := Wanted{target: target, series: zfs.V24}.parse(name, value)
		return err != nil
	})
}

// printed is what ZFS reads back.
func printed(name, value string) string {
	switch {
	case name == "xattr" && value == "sa":
		return "on"
	case name == "refreservation" && value == "auto":
		return "1048576"
	case value == none && native[name].reset == none && !strings.HasSuffix(name, "_limit"):
		return "0"
	}
	return value
}

func TestSecondPassWritesNothingAfterAnyEdits(t *testing.T) {
	choices := map[Target][][2]string{}
	for _, name := range append(slices.Sorted(maps.Keys(native)), "a:b") {
		for _, target := range []Target{Filesystem, Volume, Pool} {
			if p, ok := native[name]; p.fixed || (ok && p.targets&target == 0) {
				continue
			}
			values := accepted(name, target)
			require.NotEmpty(t, values, name)
			for _, value := range values {
				choices[target] = append(choices[target], [2]string{name, value})
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		target := rapid.SampledFrom([]Target{Filesystem, Volume, Pool}).Draw(t, "target")
		have := zfs.Properties{"by:hand": "kept"}
		for range 3 {
			spec := map[string]text{}
			for _, choice := range rapid.SliceOf(rapid.SampledFrom(choices[target])).Draw(t, "spec") {
				spec[choice[0]] = text(choice[1])
			}
			w, err := Parse(spec, target, zfs.V24)
			require.NoError(t, err)
			change, err := w.Diff(have, have)
			require.NoError(t, err)
			for _, name := range change.Inherit {
				delete(have, name)
			}
			for name, value := range change.Set {
				have[name] = printed(name, value)
			}
			maps.Copy(have, change.Record)

			change, err = w.Diff(have, have)
			require.NoError(t, err)
			require.True(t, change.Empty(), "%+v", change)
			require.Equal(t, "kept", have["by:hand"])
		}
	})
}
