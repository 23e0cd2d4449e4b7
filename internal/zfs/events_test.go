package zfs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEventNamesTheTreesThatACommandChanged(t *testing.T) {
	for _, c := range []struct{ dataset, operation, detail, want string }{
		{"tank/a", "set", "atime=0", "tank/a"},
		{"tank/a@now", "snapshot", " ", "tank/a"},
		{"tank/a/%recv", "finish receiving", "snap=now", "tank/a"},
		{"tank/a", "rename", "-> tank/b c", "tank/a,tank/b c"},
		{"tank/a@now", "rename", "-> @then", "tank/a"},
		{"tank/a", "promote", " ", "tank"},
		{"", "set", "autotrim=1", "tank"},
	} {
		var got []Event
		take := eventParser(func(e Event) { got = append(got, e) })
		for line := range strings.Lines(fmt.Sprintf(`class = "sysevent.fs.zfs.history_event"
			pool = "tank"
			history_dsname = %q
			history_internal_str = %q
			history_internal_name = %q
			eid = 0x32`, c.dataset, c.detail, c.operation)) {
			take(line)
		}
		assert.Equal(t, []Event{{Pool: "tank", History: true, Trees: strings.Split(c.want, ",")}}, got, c)
	}
}
