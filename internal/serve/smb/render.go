package smb

import (
	"fmt"
	"strings"
)

func yesNo(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

// render writes every parameter of every share, because a running smbd keeps the old value of one that is left out.
func render(records []record) string {
	var out strings.Builder
	out.WriteString("# Written by the zfs-operator agent, which puts back any edit.\n")
	for _, r := range records {
		var all, writers []string
		for _, u := range r.Users {
			if all = append(all, u.Name); !u.ReadOnly {
				writers = append(writers, u.Name)
			}
		}
		fmt.Fprintf(&out, "[%s]\n", r.Name)
		for _, parameter := range [][2]string{
			{"path", r.Path},
			{"available", yesNo(!r.Retired)},
			{"guest ok", "no"},
			{"valid users", strings.Join(all, " ")},
			{"admin users", ""},
			{"read only", "yes"},
			{"write list", strings.Join(writers, " ")},
			{"force user", nameForID(userPrefix, r.UID)},
			{"force group", nameForID(groupPrefix, r.GID)},
			{"inherit permissions", "yes"},
			{"map archive", "no"},
			{"oplocks", yesNo(!r.AlsoNFS)},
			{"level2 oplocks", yesNo(!r.AlsoNFS)},
			{"strict sync", "yes"},
			{"sync always", yesNo(!r.SyncOnRequest)},
			// macOS settles on Apple's extensions at the first share that it opens, so all have them.
			{"vfs objects", strings.Join(modules, " ")},
			{"fruit:metadata", "stream"},
			{"fruit:time machine", yesNo(r.TimeMachine)},
			{"shadow:mountpoint", r.Path},
			{"shadow:snapdir", versionsDir(r.Owner)},
			{"shadow:sort", "desc"},
		} {
			fmt.Fprintf(&out, "\t%s = %s\n", parameter[0], parameter[1])
		}
	}
	// What somebody writes below the include line must not become part of our last share.
	return out.String() + "[global]\n"
}
