package zfs

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Online is the state of a pool or vdev with no fault.
const Online = "ONLINE"

// Status is what zpool status says.
type Status struct {
	State string
	// Scan describes the running or last scrub or resilver.
	Scan string
	// DataErrors is empty unless data is damaged.
	DataErrors string
	// Resilvering, Removing and Expanding say what ZFS is busy with: the last is the widening of a raidz.
	Resilvering, Removing, Expanding bool
	// Vdevs are the top-level vdevs, with cache and spare disks.
	Vdevs []*Vdev
	// Scans are the running and last scrubs, resilvers, expansions and removals.
	Scans Scans
}

// Vdev is a node of the vdev tree.
type Vdev struct {
	// Name is like raidz2-0, or a device's path. A device that is gone may have the path that it had.
	Name, GUID string
	// Role is data, log, cache, spare, special or dedup.
	Role        string
	State, Note string
	// ReadErrors, WriteErrors and ChecksumErrors count since the last import or clear.
	ReadErrors, WriteErrors, ChecksumErrors int64
	// Size, Allocated and Expandable are known for top-level vdevs only.
	Size, Allocated, Expandable int64
	Children                    []*Vdev
	// Displaced means that ZFS has found another disk under the device's kernel name.
	Displaced bool
}

// Present reports whether the device is there. If not, its path may now belong to another disk.
func (v *Vdev) Present() bool { return v.State != "REMOVED" && v.State != "UNAVAIL" && !v.Displaced }

// Leaves returns the devices of the vdev.
func (v *Vdev) Leaves() []*Vdev {
	if len(v.Children) == 0 {
		return []*Vdev{v}
	}
	var leaves []*Vdev
	for _, child := range v.Children {
		leaves = append(leaves, child.Leaves()...)
	}
	return leaves
}

// Type returns stripe, mirror, or a raidz or draid level, for a top-level vdev.
func (v *Vdev) Type() string {
	kind, _, _ := strings.Cut(v.Name, "-")
	kind, _, _ = strings.Cut(kind, ":")
	if len(v.Children) == 0 || kind == "spare" || kind == "replacing" {
		return "stripe"
	}
	return kind
}

// DRAID returns the data disks in a stripe and the distributed spares of a top-level dRAID vdev, and otherwise zeros.
func (v *Vdev) DRAID() (data, spares int) {
	if m := draidPattern.FindStringSubmatch(v.Name); m != nil {
		data, _ = strconv.Atoi(m[1])
		spares, _ = strconv.Atoi(m[2])
	}
	return data, spares
}

// Slots returns a top-level vdev's positions. One holds several devices while a spare or a replacement is at work.
func (v *Vdev) Slots() []*Vdev {
	if v.Type() == "stripe" {
		return []*Vdev{v}
	}
	return v.Children
}

var (
	rowPattern = regexp.MustCompile(`^\t( *)(\S.*?) +(ONLINE|DEGRADED|FAULTED|OFFLINE|REMOVED|UNAVAIL|SPLIT|SUSPENDED|UNKNOWN|AVAIL|INUSE)` +
		`(?: +(\d+) +(\d+) +(\d+))?(?: +(.*))?$`)
	draidPattern    = regexp.MustCompile(`^draid\d:(\d+)d:\d+c:(\d+)s`)
	resilverPattern = regexp.MustCompile(`resilver (\(\S+\) )?in progress`)
	sectionRoles    = map[string]string{"logs": "log", "cache": "cache", "spares": "spare", "special": "special", "dedup": "dedup"}
)

func parseStatus(out string) (Status, error) {
	reports := parseReports(out)
	if len(reports) != 1 || len(reports[0]["config"]) < 3 {
		return Status{}, fmt.Errorf("zpool status: no vdevs in %.80q", out)
	}
	r := reports[0]
	status := Status{State: r.text("state"), Scan: r.text("scan")}
	status.Resilvering = resilverPattern.MatchString(status.Scan)
	status.Removing, status.Expanding = strings.Contains(r.text("remove"), "in progress"), strings.Contains(r.text("expand"), "in progress")
	if text := r.text("errors"); text != "No known data errors" {
		status.DataErrors = text
	}
	status.Scans = parseScans(r)
	var err error
	// The first two rows are the column headings and the pool itself.
	status.Vdevs, err = parseTree(r["config"][2:])
	return status, err
}

func parseTree(rows []string) ([]*Vdev, error) {
	root := &Vdev{}
	parents := []*Vdev{root}
	role := "data"
	for _, row := range rows {
		if next, ok := sectionRoles[strings.TrimPrefix(row, "\t")]; ok {
			role, parents = next, parents[:1]
			continue
		}
		m := rowPattern.FindStringSubmatch(row)
		if m == nil || len(m[1]) < 2 || len(m[1])/2 > len(parents) {
			return nil, fmt.Errorf("zpool status: unexpected row %.120q", row)
		}
		v := &Vdev{Name: m[2], Role: role, State: m[3], Note: m[7]}
		// Spares have no counts.
		v.ReadErrors, _ = strconv.ParseInt(m[4], 10, 64)
		v.WriteErrors, _ = strconv.ParseInt(m[5], 10, 64)
		v.ChecksumErrors, _ = strconv.ParseInt(m[6], 10, 64)
		if path, ok := strings.CutPrefix(v.Note, "was /"); ok {
			path, _, _ = strings.Cut(path, "  ")
			v.Name, v.Note = "/"+path, ""
			v.Displaced = v.State == "FAULTED" && !strings.HasPrefix(v.Name, "/dev/disk/")
		}
		parents = parents[:len(m[1])/2]
		parent := parents[len(parents)-1]
		parent.Children = append(parent.Children, v)
		parents = append(parents, v)
	}
	return root.Children, nil
}

// report is the output of zpool status or zpool import for one pool: the lines under each heading.
type report map[string][]string

var headingPattern = regexp.MustCompile(`^ *([a-z]+):(?: (.*))?$`)

func parseReports(out string) []report {
	var reports []report
	var heading string
	for line := range strings.Lines(out) {
		line = strings.TrimRight(line, " \t\n")
		if m := headingPattern.FindStringSubmatch(line); m != nil {
			heading, line = m[1], m[2]
			if heading == "pool" {
				reports = append(reports, report{})
			}
		}
		if len(reports) > 0 && line != "" {
			current := reports[len(reports)-1]
			current[heading] = append(current[heading], line)
		}
	}
	return reports
}

// text returns a heading's lines as one.
func (r report) text(heading string) string {
	return strings.Join(strings.Fields(strings.Join(r[heading], " ")), " ")
}
