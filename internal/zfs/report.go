package zfs

import (
	"regexp"
	"strings"
)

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
