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
	// Trees are the tops of what such a command may have changed: a dataset, and after a rename its new name too.
	// It is the root where ZFS does not tell.
	Trees []string
}

// FollowEvents reports the events that the kernel still has, and then each new one, until ctx ends.
func (c *Client) FollowEvents(ctx context.Context, report func(Event)) error {
	return c.run.Follow(ctx, read("zpool", "events", "-fHv"), eventParser(report))
}

// eventFields are those lines of one event that matter here.
type eventFields struct{ class, pool, dataset, operation, detail string }

func eventParser(report func(Event)) func(line string) {
	var f eventFields
	return func(line string) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " = ")
		switch text := strings.Trim(value, `"`); name {
		case "class":
			f = eventFields{class: text}
		case "pool":
			// An error report also has a nested "pool", which is a GUID.
			if text != value {
				f.pool = text
			}
		case "history_dsname":
			f.dataset = text
		case "history_internal_name":
			f.operation = text
		case "history_internal_str":
			f.detail = text
		case "eid":
			// The kernel adds this field last.
			if f.pool != "" {
				report(f.event())
			}
		}
	}
}

func (f eventFields) event() Event {
	if f.class != "sysevent.fs.zfs.history_event" {
		return Event{Pool: f.pool}
	}
	// A receive and a rollback work on a hidden child, such as %recv.
	dataset, _, _ := strings.Cut(DatasetOf(f.dataset), "/%")
	trees := []string{dataset}
	switch to := strings.TrimPrefix(f.detail, "-> "); {
	case PoolOf(dataset) != f.pool || f.operation == "promote":
		// A promotion changes the former origin too, which the event does not name.
		trees = []string{f.pool}
	case f.operation == "rename" && PoolOf(to) == f.pool:
		trees = append(trees, to)
	}
	return Event{Pool: f.pool, History: true, Trees: trees}
}
