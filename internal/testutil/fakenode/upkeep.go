package fakenode

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Upkeep is what a pool reports of its scans, trims and damage.
type Upkeep struct {
	// Scan is the text after "scan:" in zpool status.
	Scan string
	// Trim is the remark on each disk in zpool status -t.
	Trim    string
	Damaged []string
	// Written is what no snapshot shares of each filesystem's 1 GiB, and Available what it has left.
	Written, Available int64
}

// Tend changes the Upkeep of every pool.
func (h *Host) Tend(change func(*Upkeep)) {
	defer h.lock()()
	change(&h.upkeep)
}

// SetPoolProperty sets any property of Pool, such as a feature's state.
func (h *Host) SetPoolProperty(name, value string) {
	defer h.lock()()
	h.imported(Pool).properties[name] = value
}

// Now is the time as zpool status prints it.
func Now() string { return time.Now().UTC().Format(time.ANSIC) }

// simulateUpkeep leaves to the others the commands that are not its own.
func (h *Host) simulateUpkeep(name, verb string, a arguments) (out string, own bool, err error) {
	switch {
	case name == "zfs" && verb == "rewrite":
		return strings.Join(a.words, "\n") + "\n", true, nil
	case name == "zfs" && verb == "get" && strings.HasPrefix(a.words[0], "referenced,"):
		return fmt.Sprintf("%d\n%d\n%d\noff\n", 1<<30, h.upkeep.Written, h.upkeep.Available), true, nil
	case name != "zpool" || !slices.Contains([]string{"status", "scrub", "trim", "clear", "upgrade", "destroy"}, verb):
		return "", false, nil
	}
	p := h.imported(a.words[0])
	if p == nil {
		return "", true, Refusal(fmt.Sprintf("cannot open '%s': no such pool", a.words[0]))
	}
	switch verb {
	case "status":
		out, err = h.zpool(verb, a)
		out = h.upkeep.addTo(out, a)
	case "scrub":
		err = h.upkeep.scrub(a.has("-p"))
	case "trim":
		h.upkeep.Trim = "(10% trimmed, started at " + Now() + ")"
	case "clear":
		err = h.writeState(p.importedAs, "ONLINE")
	case "upgrade":
		for property, value := range p.properties {
			if strings.HasPrefix(property, "feature@") && value == "disabled" {
				p.properties[property] = "enabled"
			}
		}
	case "destroy":
		_, err = h.zpool("export", a)
		h.pools = slices.DeleteFunc(h.pools, func(other *pool) bool { return other == p })
	}
	return out, true, err
}

func (u *Upkeep) scrub(pause bool) error {
	switch {
	case pause:
		u.Scan = fmt.Sprintf("scrub paused since %s\n\tscrub started on %[1]s\n\t0B repaired, 10.00%% done", Now())
	case strings.Contains(u.Scan, "in progress"):
		return Refusal("cannot scrub: currently scrubbing or resilvering")
	default:
		u.Scan = fmt.Sprintf("scrub in progress since %s\n\t0B repaired, 10.00%% done, 02:00:00 to go", Now())
	}
	return nil
}

var (
	scanRow = regexp.MustCompile(`(?m)^  scan: .*\n`)
	diskRow = regexp.MustCompile(`(?m)^\t    \S.* ONLINE .*$`)
)

func (u *Upkeep) addTo(status string, a arguments) string {
	if u.Scan != "" {
		status = strings.Replace(scanRow.ReplaceAllString(status, ""), "config:", "  scan: "+u.Scan+"\nconfig:", 1)
	}
	if a.has("-t") {
		status = diskRow.ReplaceAllString(status, "$0  "+u.Trim)
	}
	if len(u.Damaged) == 0 {
		return status
	}
	report := fmt.Sprintf("%d data errors, use '-v' for a list", len(u.Damaged))
	if a.has("-v") {
		report = "Permanent errors have been detected in the following files:\n\n        " + strings.Join(u.Damaged, "\n        ")
	}
	return strings.Replace(status, "No known data errors", report, 1)
}
