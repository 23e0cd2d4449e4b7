package zfs

import (
	"context"
	"strings"
)

// Event says that something happened to a pool.
type Event struct {
	Pool string
	// History is an administrative command, such as zfs set. Other events concern vdevs and scans.
	History bool
}

// FollowEvents reports the events that the kernel still has, and then each new one, until ctx ends.
func (c *Client) FollowEvents(ctx context.Context, report func(Event)) error {
	return c.run.Follow(ctx, read("zpool", "events", "-fHv"), eventParser(report))
}

func eventParser(report func(Event)) func(line string) {
	var history bool
	return func(line string) {
		switch name, value, _ := strings.Cut(strings.TrimSpace(line), " = "); name {
		case "class":
			history = value == `"sysevent.fs.zfs.history_event"`
		case "pool":
			// An error report also has a nested "pool", which is a GUID.
			if strings.HasPrefix(value, `"`) {
				report(Event{Pool: strings.Trim(value, `"`), History: history})
			}
		}
	}
}
