package nfs

import (
	"context"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

// CheckRoot refuses a server on which somebody's export with fsid=0 keeps these clients from mounting a share by NFSv4.
//
// mountd builds the tree that leads from the root to each export only while no export is the root, whoever that is for.
// A root of our own would move the paths of that export's clients, so this is for a person to solve.
func (s *Server) CheckRoot(ctx context.Context, clients []Client) error {
	return s.change(ctx, func(foreign foreignExports) error {
		live, err := s.etab.Read()
		if err != nil || leadsEverywhere(live["/"], clients) {
			return err
		}
		var roots []rule
		for _, rules := range live {
			if at := slices.IndexFunc(rules, rule.isRoot); at >= 0 {
				roots = append(roots, rules[at])
			}
		}
		if len(roots) == 0 {
			return nil
		}
		root := slices.MinFunc(roots, func(a, b rule) int { return strings.Compare(a.path, b.path) })
		fix := "export it anew without fsid=0, or withdraw it with exportfs -u '" + root.argument() + "'"
		if file := foreign.exporter(root.path); file != "" {
			fix = "remove fsid=0 (or fsid=root) from it in " + file + " and run exportfs -r"
		}
		return serve.Refuse(serve.Conflict, "NFSv4 clients cannot find the operator's shares and volumes, because the export %s has fsid=0, "+
			"which makes it the root of the whole server: %s; its own NFSv4 clients then mount it by its full path", root.path, fix)
	})
}

// isRoot reports whether a rule of etab, which spells fsid=root as a number, is that of the root of NFSv4.
func (r rule) isRoot() bool { return r.has("fsid=0") }

// leadsEverywhere reports whether these rules for / make that the root, and let all the clients cross from it into other filesystems.
func leadsEverywhere(rules []rule, clients []Client) bool {
	var admitted []Client
	for _, r := range rules {
		if !r.isRoot() || !r.has("crossmnt") {
			continue
		} else if r.client == "*" {
			return true
		}
		if network, ok := clientNetwork(r.client); ok {
			admitted = append(admitted, Client{Network: network})
		}
	}
	return len(admitted) > 0 && !slices.ContainsFunc(clients, func(c Client) bool {
		_, ok := Match(admitted, c.Network)
		return !ok
	})
}
