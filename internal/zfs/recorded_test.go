package zfs

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

const recordedPool = "fixzfs"

// recording is the output of testdata/record.sh for one series of ZFS.
type recording struct {
	*testing.T
	series string
}

func eachSeries(t *testing.T, test func(t recording)) {
	versions, err := filepath.Glob("testdata/*/version")
	require.NoError(t, err)
	require.NotEmpty(t, versions)
	for _, file := range versions {
		series := filepath.Base(filepath.Dir(file))
		t.Run(series, func(t *testing.T) { test(recording{t, series}) })
	}
}

func (r recording) file(name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", r.series, name))
	require.NoError(r, err)
	return string(data)
}

// client answers its commands with these files, in order.
func (r recording) client(files ...string) *Client {
	kstat := r.TempDir()
	_, err := host.WriteFile(filepath.Join(kstat, recordedPool, "state"), []byte("ONLINE\n"), 0o644)
	require.NoError(r, err)
	return New(&replay{r, files}, kstat)
}

type replay struct {
	recording
	files []string
}

func (r *replay) Run(_ context.Context, c host.Command) ([]byte, error) {
	name := r.files[0]
	r.files = r.files[1:]
	if path.Ext(name) == ".stderr" {
		return nil, &host.ExitError{Command: c, Code: 1, Stderr: strings.Join(strings.Fields(r.file(name)), " ")}
	}
	return []byte(r.file(name)), nil
}

func (r *replay) Follow(_ context.Context, _ host.Command, line func(string)) error {
	for text := range strings.SplitSeq(r.file(r.files[0]), "\n") {
		line(text)
	}
	return nil
}

func (r recording) pool(name string) *Pool {
	pool, err := r.client(name+".get", name+".list", name+".guids", name+".paths").ReadPool(r.Context(), recordedPool)
	require.NoError(r, err)
	return pool
}

// outline writes each top-level vdev as its role, its type and its slots.
func outline(t recording, pool *Pool) (tops []string) {
	for _, top := range pool.Vdevs {
		text := top.Role + " " + top.Type()
		for _, slot := range top.Slots() {
			var disks []string
			for _, leaf := range slot.Leaves() {
				assert.Regexp(t, `^\d+$`, leaf.GUID)
				disks = append(disks, strings.TrimSuffix(fmt.Sprint(path.Base(leaf.Name), ":", leaf.State), ":"+Online))
			}
			text += " " + strings.Join(disks, "+")
		}
		tops = append(tops, text)
	}
	return tops
}

func TestRecordedPools(t *testing.T) {
	others := []string{"dedup mirror dedup0 dedup1", "special mirror special0 special1", "log stripe log0", "cache stripe cache"}
	eachSeries(t, func(t recording) {
		for name, want := range map[string][]string{
			"healthy": append([]string{Online, "data raidz1 d0 d1 d2", "spare stripe spare:AVAIL"}, others...),
			"spare":   append([]string{"DEGRADED", "data raidz1 d0 d1:FAULTED+spare d2", "spare stripe spare:INUSE"}, others...),
			"missing": {"DEGRADED", "data mirror d0 d1:UNAVAIL"},
		} {
			pool := t.pool(name)
			assert.ElementsMatch(t, want, append(outline(t, pool), pool.State), name)
			assert.Regexp(t, `^\d+$`, pool.GUID)
			assert.Empty(t, pool.DataErrors)
			assert.Greater(t, pool.Vdevs[0].Size, pool.Vdevs[0].Allocated)
		}
		sizes := map[string]int64{}
		for _, top := range t.pool("healthy").Vdevs {
			sizes[top.Role] = top.Size
		}
		assert.Equal(t, sizes["special"], sizes["log"], "one disk holds as much as a mirror of its like")

		erring := t.pool("errors")
		assert.Contains(t, erring.Scan, "scrub repaired")
		assert.Positive(t, erring.Vdevs[0].Allocated)
		assert.Zero(t, erring.Vdevs[0].Children[0].ChecksumErrors)
		assert.Positive(t, erring.Vdevs[0].Children[1].ChecksumErrors)
		assert.Equal(t, erring.Vdevs[0].Children[1].GUID, t.pool("missing").Vdevs[0].Children[1].GUID)

		members, err := t.client("missing.paths").Members(t.Context(), recordedPool)
		require.NoError(t, err)
		assert.Equal(t, []string{"/var/tmp/fixzfs/d0"}, members)

		_, err = t.client("spare.get", "spare.list", "healthy.guids", "spare.paths").ReadPool(t.Context(), recordedPool)
		assert.ErrorIs(t, err, ErrChanging)
	})
}

func TestRecordedDatasets(t *testing.T) {
	eachSeries(t, func(t recording) {
		all, err := t.client("datasets").GetAll(t.Context(), recordedPool)
		require.NoError(t, err)
		require.Len(t, all, 4)
		media, child, lun := all["fixzfs/media"], all["fixzfs/media/with space"], all["fixzfs/lun"]
		assert.Equal(t, DatasetOwner("media"), media.Owner())
		assert.Subset(t, media.Local, Properties{
			"org.example:note": "one\ttwo\nthree\tfour\tfive\tsix\n\nseven", "recordsize": "1048576", "casesensitivity": "sensitive",
		})
		assert.True(t, media.Mounted && media.Mountable() && !media.Locked && media.Used > 0)

		assert.Empty(t, child.Owner(), "an inherited mark does not count")
		assert.NotContains(t, child.Local, "org.example:note")
		assert.Equal(t, media.Mountpoint+"/with space", child.Mountpoint)
		assert.False(t, child.Mountable())

		assert.True(t, lun.Volume && lun.Hidden)
		assert.Equal(t, []int64{32768, 31 * 32768}, []int64{lun.BlockSize, lun.VolSize})

		children, snapshots, err := t.client("dependents").Dependents(t.Context(), media.Name)
		require.NoError(t, err)
		assert.Equal(t, [][]string{{child.Name}, {media.Name + "@first"}}, [][]string{children, snapshots})
	})
}

func TestRecordedFailures(t *testing.T) {
	eachSeries(t, func(t recording) {
		d, err := t.client("absent.stderr").Get(t.Context(), "fixzfs/absent")
		require.NoError(t, err)
		assert.Nil(t, d)
		_, err = t.client("absent.stderr").Get(t.Context(), recordedPool)
		require.Error(t, err, "a pool's root is never just absent")
		assert.ErrorIs(t, t.client("busy.stderr").Unmount(t.Context(), "fixzfs/media"), ErrBusy)
		assert.ErrorIs(t, t.client("nospace.stderr").Create(t.Context(), "fixzfs/large", &Zvol{}, nil, nil), ErrNoSpace)
	})
}

func TestRecordedScan(t *testing.T) {
	eachSeries(t, func(t recording) {
		devices := []string{"any"}
		pools, err := t.client("importable").FindPools(t.Context(), devices)
		require.NoError(t, err)
		require.Len(t, pools, 2)
		assert.Equal(t, []string{recordedPool, t.pool("missing").GUID, "DEGRADED"}, []string{pools[0].Name, pools[0].GUID, pools[0].State})
		assert.Contains(t, pools[0].Message, "One or more devices")
		assert.Equal(t, Importable{Name: "fixzfs2", GUID: pools[1].GUID, State: Online}, pools[1])

		pools, err = t.client("none.stderr").FindPools(t.Context(), devices)
		require.NoError(t, err)
		assert.Empty(t, pools)
	})
}

func TestRecordedEventsAndVersion(t *testing.T) {
	eachSeries(t, func(t recording) {
		var seen []Event
		require.NoError(t, t.client("events").FollowEvents(t.Context(), func(e Event) { seen = append(seen, e) }))
		want := []Event{{Pool: recordedPool}, {Pool: recordedPool, History: true, Trees: []string{recordedPool}}}
		assert.Subset(t, seen, want)
		assert.Subset(t, want, seen)

		versions, err := t.client("version").Versions(t.Context())
		require.NoError(t, err)
		assert.Equal(t, t.series, versions.Series().String())
	})
}

func TestOutputOfAnotherCommandIsAnError(t *testing.T) {
	eachSeries(t, func(t recording) {
		for _, out := range []string{"", t.file("dependents")} {
			_, datasetsErr := parseDatasets(recordedPool, out)
			_, statusErr := parseStatus(out)
			_, poolErr := parsePool(out, out, out, out)
			_, versionsErr := parseVersions(out)
			assert.NotContains(t, []error{datasetsErr, statusErr, poolErr, versionsErr}, nil)
		}
	})
}

func TestDamagedOutputGivesAnErrorOrAWholeResult(t *testing.T) {
	eachSeries(t, func(r recording) {
		status, datasets, importable := r.file("spare.paths"), r.file("datasets"), r.file("importable")
		rapid.Check(r.T, func(t *rapid.T) {
			damage := func(out string) string {
				from := rapid.IntRange(0, len(out)).Draw(t, "from")
				return out[:from] + rapid.StringMatching(`[ \t\n:a1]{0,4}`).Draw(t, "junk") + out[rapid.IntRange(from, len(out)).Draw(t, "to"):]
			}
			if s, err := parseStatus(damage(status)); err == nil {
				for _, top := range s.Vdevs {
					require.NotEmpty(t, top.Leaves()[0].State)
				}
			}
			if all, err := parseDatasets(recordedPool, damage(datasets)); err == nil {
				require.NotEmpty(t, all[recordedPool].GUID)
			}
			pools, _ := parseImportable(damage(importable))
			for _, pool := range pools {
				require.NotEmpty(t, pool.GUID)
			}
		})
	})
}

func TestAKernelNameThatLeadsToAnotherDiskIsNotTheMember(t *testing.T) {
	vdevs, err := parseTree([]string{
		"\t  mirror-0     DEGRADED 0 0 0",
		"\t    /dev/sdb1  ONLINE   0 0 0",
		"\t    123        FAULTED  0 0 0  was /dev/sdb1",
		"\t    456        FAULTED  0 0 0  was /dev/disk/by-id/wiped-part1",
	})
	require.NoError(t, err)
	for i, want := range []bool{true, false, true} {
		assert.Equal(t, want, vdevs[0].Children[i].Present(), i)
	}
}
