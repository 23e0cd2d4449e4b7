package zfs

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ScanKind is a kind of work that goes through a pool's data.
type ScanKind string

// The kinds of scan.
const (
	Scrub      ScanKind = "Scrub"
	ErrorScrub ScanKind = "ErrorScrub"
	Resilver   ScanKind = "Resilver"
	// Rebuild is a sequential resilver.
	Rebuild   ScanKind = "Rebuild"
	Expansion ScanKind = "Expansion"
	Removal   ScanKind = "Removal"
)

// ScanState says whether a scan is under way.
type ScanState string

// The states of a scan.
const (
	ScanRunning  ScanState = "Running"
	ScanPaused   ScanState = "Paused"
	ScanFinished ScanState = "Finished"
	ScanCanceled ScanState = "Canceled"
)

// Scan is one report of zpool status on such work.
type Scan struct {
	Kind  ScanKind
	State ScanState
	// Headline is the first line, which stays the same while the work goes on.
	Headline string
	Percent  float64
	// Left is zero if ZFS gives no estimate, as it does below 10 MB/s.
	Left time.Duration
	// Started and Ended are zero where ZFS does not tell.
	Started, Ended time.Time
	// Errors are those that a finished scan could not repair.
	Errors int64
}

// Active reports whether the scan is running or paused.
func (s *Scan) Active() bool { return s != nil && (s.State == ScanRunning || s.State == ScanPaused) }

// Scans are the running and last scans of a pool.
type Scans []Scan

// Current returns the scan that matters most: running before paused, redundancy before the rest,
// and otherwise the last to end. It is nil if there never was one.
func (all Scans) Current() *Scan {
	if len(all) == 0 {
		return nil
	}
	rank := func(s Scan) int {
		switch {
		case s.State == ScanRunning && (s.Kind == Resilver || s.Kind == Rebuild):
			return 3
		case s.State == ScanRunning:
			return 2
		case s.State == ScanPaused:
			return 1
		}
		return 0
	}
	return new(slices.MaxFunc(all, func(a, b Scan) int {
		if order := rank(a) - rank(b); order != 0 {
			return order
		}
		return a.Ended.Compare(b.Ended)
	}))
}

// Of returns the current scan among those of these kinds, or nil.
func (all Scans) Of(kinds ...ScanKind) *Scan {
	return slices.DeleteFunc(slices.Clone(all), func(s Scan) bool { return !slices.Contains(kinds, s.Kind) }).Current()
}

// Blocking returns the work under way that a scrub or trim should wait for, or nil.
func (all Scans) Blocking() *Scan {
	if other := all.Of(Resilver, Rebuild, Expansion, Removal, ErrorScrub); other.Active() {
		return other
	}
	return nil
}

// scanKinds are tried in order on a headline.
var scanKinds = []struct {
	pattern *regexp.Regexp
	kind    ScanKind
}{
	{regexp.MustCompile(`^(error scrub|scrubbed) `), ErrorScrub},
	{regexp.MustCompile(`^(thorough )?scrub `), Scrub},
	{regexp.MustCompile(`^resilver(ed)? \(`), Rebuild},
	{regexp.MustCompile(`^resilver(ed)? `), Resilver},
	{regexp.MustCompile(`^(expansion of|expanded) `), Expansion},
	{regexp.MustCompile(`^(Evacuation|Removal) of `), Removal},
}

const (
	ctimeText    = `(\w{3} \w{3} \d+ \d\d:\d\d:\d\d \d{4})`
	durationText = `((?:\d+ days )?\d+:\d\d:\d\d|\d+h\d+m)`
)

var (
	startedPattern    = regexp.MustCompile(`(?:in progress since|started on) ` + ctimeText)
	endedPattern      = regexp.MustCompile(` on ` + ctimeText)
	tookPattern       = regexp.MustCompile(` in ` + durationText)
	leftPattern       = regexp.MustCompile(durationText + ` to go`)
	percentPattern    = regexp.MustCompile(`([\d.]+)% done`)
	scanErrorsPattern = regexp.MustCompile(`with (\d+) errors`)
	clockPattern      = regexp.MustCompile(`^(?:(\d+) days )?(\d+):(\d+):(\d+)$`)
)

// parseScans leaves out what it does not know, so that a new wording does not make the pool unreadable.
func parseScans(r report) Scans {
	var scans Scans
	for _, heading := range []string{"scan", "scrub", "remove", "expand"} {
		// A heading comes once for each scan, and further lines are indented.
		for _, entry := range strings.Split(strings.ReplaceAll(strings.Join(r[heading], "\n"), "\n\t", "\t"), "\n") {
			if scan, ok := parseScan(entry); ok {
				scans = append(scans, scan)
			}
		}
	}
	return scans
}

func parseScan(entry string) (Scan, bool) {
	headline, _, _ := strings.Cut(entry, "\t")
	text := strings.Join(strings.Fields(entry), " ")
	s := Scan{Headline: strings.Join(strings.Fields(headline), " ")}
	for _, k := range scanKinds {
		if k.pattern.MatchString(headline) {
			s.Kind = k.kind
			break
		}
	}
	find := func(pattern *regexp.Regexp) string {
		if m := pattern.FindStringSubmatch(text); m != nil {
			return m[1]
		}
		return ""
	}
	// What is absent parses as zero. Commands run with TZ=UTC.
	when := func(pattern *regexp.Regexp) time.Time {
		t, _ := time.Parse("Mon Jan 2 15:04:05 2006", find(pattern))
		return t
	}
	switch {
	case strings.Contains(text, " paused "):
		s.State = ScanPaused
	case strings.Contains(text, " in progress since "):
		s.State = ScanRunning
	case strings.Contains(text, " canceled on "):
		s.State, s.Ended = ScanCanceled, when(endedPattern)
	default:
		s.State, s.Ended, s.Percent = ScanFinished, when(endedPattern), 100
		s.Started = s.Ended.Add(-parseSpan(find(tookPattern)))
		s.Errors, _ = strconv.ParseInt(find(scanErrorsPattern), 10, 64)
	}
	if s.Active() {
		s.Started, s.Left = when(startedPattern), parseSpan(find(leftPattern))
		s.Percent, _ = strconv.ParseFloat(find(percentPattern), 64)
		s.Percent = min(s.Percent, 100)
	}
	return s, s.Kind != "" && (s.Active() || !s.Ended.IsZero())
}

// parseSpan reads "2 days 03:04:05" and "3h4m", and returns 0 for anything else.
func parseSpan(text string) time.Duration {
	var days int
	if m := clockPattern.FindStringSubmatch(text); m != nil {
		days, _ = strconv.Atoi(m[1])
		text = m[2] + "h" + m[3] + "m" + m[4] + "s"
	}
	span, _ := time.ParseDuration(text)
	const mostDays = 9999
	return time.Duration(min(days, mostDays))*24*time.Hour + span
}
