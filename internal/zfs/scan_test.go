package zfs

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// The texts follow the format strings of zpool in 2.1 to 2.4.
func TestScans(t *testing.T) {
	const at = "Sun Dec  6 02:00:00 2026"
	when := time.Date(2026, 12, 6, 2, 0, 0, 0, time.UTC)
	running := func(kind ScanKind, percent float64, left time.Duration) Scan {
		return Scan{Kind: kind, State: ScanRunning, Percent: percent, Left: left, Started: when}
	}
	finished := func(kind ScanKind, took time.Duration, errors int64) Scan {
		return Scan{Kind: kind, State: ScanFinished, Percent: 100, Started: when.Add(-took), Ended: when, Errors: errors}
	}
	for text, want := range map[string]Scan{
		"  scan: scrub in progress since @\n\t1.2T scanned at 1G/s, 800G issued at 700M/s, 4T total\n\t0B repaired, 19.53% done, 01:20:05 to go": running(Scrub, 19.53, 80*time.Minute+5*time.Second),
		"  scan: scrub in progress since @\n\t0B / 0B scanned, 0B / 0B issued\n\t0B repaired, -nan% done, no estimated completion time":          running(Scrub, 0, 0),
		"  scan: resilver in progress since @\n\t9T / 90T scanned at 1G/s, 8T / 90T issued\n\t1T resilvered, 8.89% done, 2 days 03:00:00 to go":  running(Resilver, 8.89, 51*time.Hour),

		"  scan: resilver in progress since @\n\t1T resilvered, 100.31% done, no estimated completion time":                     running(Resilver, 100, 0),
		"  scan: resilver (draid2:8d:24c:2s-0) in progress since @\n\t1G resilvered, 50.00% done, 00:10:00 to go":               running(Rebuild, 50, 10*time.Minute),
		"expand: expansion of raidz1-0 in progress since @\n\t1G / 4G copied at 9M/s, 25.00% done, 00:05:00 to go":              running(Expansion, 25, 5*time.Minute),
		"remove: Evacuation of mirror-1 in progress since @\n\t1G copied out of 4G at 1M/s, 25.00% done, 1h5m to go\n\t3K used": running(Removal, 25, 65*time.Minute),
		" scrub: error scrub in progress since @\n\t50.00% done, issued I/O for 2 error blocks":                                 running(ErrorScrub, 50, 0),

		"  scan: scrub repaired 4M in 1 days 00:00:04 with 3 errors on @":                            finished(Scrub, 24*time.Hour+4*time.Second, 3),
		"  scan: resilvered 1G in 00:02:00 with 0 errors on @":                                       finished(Resilver, 2*time.Minute, 0),
		"  scan: resilvered (mirror-0) 1G in 00:02:00 with 0 errors on @":                            finished(Rebuild, 2*time.Minute, 0),
		"expand: expanded raidz1-0 copied 4G in 00:09:00, on @":                                      finished(Expansion, 9*time.Minute, 0),
		"remove: Removal of vdev 1 copied 4G in 0h9m, completed on @\n\t3K memory used for mappings": finished(Removal, 9*time.Minute, 0),

		"  scan: scrub canceled on @":               {Kind: Scrub, State: ScanCanceled, Ended: when},
		"remove: Removal of mirror-1 canceled on @": {Kind: Removal, State: ScanCanceled, Ended: when},

		"  scan: scrub paused since Mon Dec  7 09:00:00 2026\n\tscrub started on @\n\t0B repaired, 12.50% done":                  {Kind: Scrub, State: ScanPaused, Percent: 12.5, Started: when},
		"expand: expansion of raidz1-0 in progress since @\n\t1G / 4G copied at 9M/s, 25.00% done, paused for resilver or clear": {Kind: Expansion, State: ScanPaused, Percent: 25, Started: when},
	} {
		scans := scansIn(strings.ReplaceAll(text, "@", at))
		if assert.Len(t, scans, 1, text) {
			assert.NotContains(t, scans[0].Headline, "% done")
			scans[0].Headline = ""
			assert.Equal(t, want, scans[0], text)
		}
	}
	assert.Empty(t, scansIn("  scan: none requested"))
	assert.Empty(t, scansIn("  scan: scrub of a kind that is yet to come"))

	both := scansIn("  scan: scrub repaired 0B in 00:00:04 with 0 errors on " + at +
		"\n  scan: resilver (mirror-0) in progress since " + at + "\n\t1G resilvered, 50.00% done, 00:10:00 to go")
	assert.Equal(t, Rebuild, both.Current().Kind)
	assert.Equal(t, Rebuild, both.Blocking().Kind)
	assert.Equal(t, ScanFinished, both.Of(Scrub).State)
}

func scansIn(text string) Scans {
	return parseScans(parseReports("  pool: tank\n" + text + "\nconfig:\n")[0])
}

func TestRecordedScans(t *testing.T) {
	eachSeries(t, func(r recording) {
		status, err := parseStatus(r.file("errors.paths"))
		require.NoError(r, err)
		scrub := status.Scans.Of(Scrub)
		require.NotNil(r, scrub)
		assert.Equal(r, ScanFinished, scrub.State)
		assert.False(r, scrub.Started.After(scrub.Ended))
	})
}

// printing answers every command with this output, and fails it if there is stderr.
type printing struct {
	host.Runner
	stdout, stderr string
}

func (p printing) Run(_ context.Context, c host.Command) ([]byte, error) {
	if p.stderr != "" {
		return []byte(p.stdout), &host.ExitError{Command: c, Code: 1, Stderr: p.stderr}
	}
	return []byte(p.stdout), nil
}

func (p printing) client(t *testing.T) *Client {
	kstat := t.TempDir()
	_, err := host.WriteFile(filepath.Join(kstat, "tank", "state"), []byte("ONLINE\n"), 0o644)
	require.NoError(t, err)
	return New(p, kstat)
}

func TestTrimLeavesOutWhatCannotBeTrimmed(t *testing.T) {
	trims, err := printing{stdout: `  pool: tank
config:
	NAME   STATE     READ WRITE CKSUM
	tank   DEGRADED     0     0     0
	  10   DEGRADED     0     0     0
	    11 ONLINE       0     0     0  (untrimmed)
	    12 ONLINE       0     0     0  (100% trimmed, completed at Sun Dec  6 02:00:00 2026)
	    13 ONLINE       0     0     0  (40% trimmed, started at Sun Dec  6 02:00:00 2026)
	    14 ONLINE       0     0     0  (5% trimmed, suspended, started at Sun Dec  6 02:00:00 2026)
	    15 ONLINE       0     0     0  (trim unsupported)
	    16 UNAVAIL      0     0     0  was /dev/sdz1  (untrimmed)
	cache
	  20   ONLINE       0     0     0  (untrimmed)
`}.client(t).ReadTrims(t.Context(), "tank")
	require.NoError(t, err)
	assert.Equal(t, Trims{Idle: []string{"11", "12"}, Running: []string{"13"}, Percent: 40}, trims)
}

func TestDamagedFilesAndTheirDatasets(t *testing.T) {
	holders := map[string]string{
		"/tank/media/a film":                  "tank/media@",
		"/tank/media/two\nlines":              "tank/media@",
		"/tank/media2/file":                   "tank@",
		"/tank/media/.zfs/snapshot/mon/a":     "tank/media@mon",
		"tank/media@12:00:/a":                 "tank/media@12:00",
		"tank/away:/file":                     "tank/away@",
		"/tank/away/under the mountpoint.txt": "tank@",
		"tank/lun:<0x1>":                      "tank/lun@",
		"<metadata>:<0x3d>":                   "",
	}
	out := "  pool: tank\n\nerrors: Permanent errors have been detected in the following files:\n\n"
	for file := range holders {
		out += "        " + file + "\n"
	}
	files, err := printing{stdout: out}.client(t).DamagedFiles(t.Context(), "tank")
	require.NoError(t, err)
	assert.IsIncreasing(t, files)

	datasets := []*Dataset{
		{Name: "tank", Mountpoint: "/tank", Mounted: true}, {Name: "tank/away", Mountpoint: "/tank/away"},
		{Name: "tank/lun", Volume: true}, {Name: "tank/media", Mountpoint: "/tank/media", Mounted: true},
	}
	found := map[string]string{}
	for _, file := range files {
		found[file] = ""
		if d, snapshot := HolderOf(file, datasets); d != nil {
			found[file] = d.Name + "@" + snapshot
		}
	}
	assert.Equal(t, holders, found)
}

func TestUpgradableHeedsCompatibility(t *testing.T) {
	list := filepath.Join(t.TempDir(), "list")
	require.NoError(t, os.WriteFile(list, []byte("# not draid\nblake3, zstd_compress\n"), 0o600))
	pool := Pool{Properties: Properties{
		"feature@blake3": "disabled", "feature@draid": "disabled", "feature@zstd_compress": "active", "feature@dynamic_gang_header": "disabled",
	}}
	for compatibility, want := range map[string][]string{"off": {"blake3", "draid"}, "legacy": nil, list: {"blake3"}} {
		pool.Properties["compatibility"] = compatibility
		features, err := pool.Upgradable()
		require.NoError(t, err)
		assert.Equal(t, want, features, compatibility)
	}
	pool.Properties["compatibility"] = list + "-missing"
	_, err := pool.Upgradable()
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestRewrite(t *testing.T) {
	for version, want := range map[Version]bool{"2.2.11-1": false, "2.3.3-1": false, "2.3.4-1": true, "2.3.10": true, "2.4.0-rc1": true} {
		assert.Equal(t, want, Versions{"2.4.1", version}.HasRewrite(), version)
	}
	files := Rewrite{Paths: []string{"/tank/a", "/tank/b", "/tank/c"}}
	const immutable = "failed to open /tank/b: Operation not permitted"
	skipped, cause, err := printing{stdout: "/tank/a\n", stderr: immutable + " failed to stat /tank/c: No such file or directory"}.
		client(t).Rewrite(t.Context(), "tank", files)
	require.NoError(t, err)
	assert.Equal(t, 2, skipped)
	assert.Equal(t, immutable, cause)

	_, _, err = printing{stderr: "failed to rewrite /tank/a: No space left on device"}.client(t).Rewrite(t.Context(), "tank", files)
	assert.ErrorContains(t, err, "No space left")
}
