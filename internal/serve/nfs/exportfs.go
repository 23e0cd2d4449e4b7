package nfs

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// writeOwnFile makes our file match the records.
func (s *Server) writeOwnFile(ctx context.Context, foreign foreignExports) error {
	old, err := s.own.Read()
	want := s.records.rendered()
	if err != nil || old == want {
		return err
	}
	// These go first, since only the old file tells that they were ours.
	dropped := parseTable(old)
	for _, e := range withSnapshots(s.records.inForce(every)) {
		if len(e.Clients) > 0 {
			delete(dropped, e.Path)
		}
	}
	var gone []Export
	for path, rules := range dropped {
		gone = append(gone, Export{Path: path, FSID: rules[0].fsid()})
	}
	if err := s.converge(ctx, foreign, gone); err != nil {
		return err
	}
	if want == "" {
		return host.RemoveFile(s.own.Path)
	}
	_, err = host.WriteFile(s.own.Path, []byte(want), 0o644)
	return err
}

// converge makes etab match these exports, whose options exportfs takes from our file. It names each rule,
// because exportfs -r would also drop whatever somebody else has exported from the command line.
// The same commands serve the others, whose results are for their owners to check.
func (s *Server) converge(ctx context.Context, foreign foreignExports, exports []Export, others ...Export) error {
	all := slices.Concat(exports, others)
	missing, surplus, err := s.compare(foreign, all)
	if err != nil || len(missing)+len(surplus) == 0 {
		return err
	}
	// Adding comes first, so that a client that moves from one rule to another is never refused in between.
	// Exit codes also cover other people's lines, so they only explain what etab shows.
	complaints := s.exportfs(ctx, missing)
	if _, surplus, err = s.compare(foreign, all); err != nil {
		return err
	}
	complaints = errors.Join(complaints, s.exportfs(ctx, surplus, "-u"))

	missing, surplus, err = s.compare(foreign, exports)
	switch {
	case err != nil:
	case len(surplus) > 0:
		err = fmt.Errorf("%s is still exported to %s", surplus[0].path, surplus[0].client)
	case len(missing) > 0:
		err = fmt.Errorf("%s is not exported to %s as it should be", missing[0].path, missing[0].client)
	}
	if err != nil && complaints != nil {
		return fmt.Errorf("%w: %w", err, complaints)
	}
	return err
}

func (s *Server) compare(foreign foreignExports, exports []Export) (missing, surplus []rule, err error) {
	live, err := s.etab.Read()
	if err != nil {
		return nil, nil, err
	}
	for _, e := range withSnapshots(exports) {
		add, remove := diff(e, live[e.Path])
		if foreign.exporter(e.Path) != "" || foreign.exporter(e.snapshotsOf) != "" {
			// On a path that somebody else exports too, only our fsid marks a rule as ours.
			add, remove = nil, slices.DeleteFunc(remove, func(r rule) bool { return e.FSID == "" || r.fsid() != e.FSID })
		}
		missing, surplus = append(missing, add...), append(surplus, remove...)
	}
	return missing, surplus, nil
}

func (s *Server) exportfs(ctx context.Context, rules []rule, flags ...string) error {
	const perCommand = 1000 // keeps the longest paths within the kernel's limit on arguments
	var failures error
	for batch := range slices.Chunk(rules, perCommand) {
		args := append(slices.Clone(flags), "--")
		for _, r := range batch {
			args = append(args, r.argument())
		}
		_, err := s.run.Run(ctx, host.Command{Name: "exportfs", Args: args, Changes: true})
		failures = errors.Join(failures, err)
	}
	return failures
}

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
