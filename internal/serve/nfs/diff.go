package nfs

import (
	"regexp"
	"slices"
	"strings"
)

// diff compares an export with what etab has for its path. Missing rules are absent or have other options.
func diff(e Export, live []rule) (missing, surplus []rule) {
	wanted := make([]bool, len(live))
	for i, want := range e.rules() {
		network := e.Clients[i].Network
		at := slices.IndexFunc(live, func(r rule) bool {
			other, ok := clientNetwork(r.client)
			return ok && other == network
		})
		if at < 0 && network.IsSingleIP() {
			// exportfs lists an address under its host's name, once somebody else's export uses that name.
			at = slices.IndexFunc(live, func(r rule) bool { return isHostName(r.client) && r.grants(want) })
		}
		if at >= 0 {
			wanted[at] = true
		}
		if at < 0 || !live[at].grants(want) {
			missing = append(missing, want)
		}
	}
	for i, r := range live {
		if !wanted[i] {
			surplus = append(surplus, r)
		}
	}
	return missing, surplus
}

// grants reports whether a rule of etab, which spells out the defaults, means what we wrote.
func (r rule) grants(want rule) bool {
	defaults := []string{"no_all_squash", "anonuid=65534", "anongid=65534", "sec=sys"}
	for _, choice := range [][2]string{{"crossmnt", "nocrossmnt"}, {"nohide", "hide"}, {"insecure", "secure"}} {
		if !want.has(choice[0]) {
			defaults = append(defaults, choice[1])
		}
	}
	return !slices.ContainsFunc(slices.Concat(want.options, defaults), func(option string) bool { return !r.has(option) })
}

var hostNamePattern = regexp.MustCompile(`^[-\w.]+$`)

func isHostName(client string) bool {
	_, isNetwork := clientNetwork(client)
	return !isNetwork && hostNamePattern.MatchString(client)
}

// argument names the rule to exportfs, which wants an IPv6 address in brackets.
func (r rule) argument() string {
	client := r.client
	if strings.Contains(client, ":") {
		addr, _, _ := strings.Cut(client, "/")
		client = "[" + addr + "]" + client[len(addr):]
	}
	return client + ":" + r.path
}
