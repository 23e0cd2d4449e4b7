package smb

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/serve"
)

const (
	// marker is the full name of the accounts that we made, in Samba and in Unix.
	marker = "zfs-operator"
	// Samba takes only names for "force user" and "force group", so each id gets one.
	userPrefix  = "zfs-user-"
	groupPrefix = "zfs-group-"
)

func nameForID(prefix string, id uint32) string {
	if id == 0 {
		return ""
	}
	return fmt.Sprint(prefix, id)
}

// sambaUsers tells for each of Samba's users whether it has our marker.
func (s *Server) sambaUsers(ctx context.Context) (map[string]bool, error) {
	out, err := s.run.Run(ctx, host.Command{Name: "pdbedit", Args: []string{"--list"}})
	users := map[string]bool{}
	for line := range strings.Lines(string(out)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			users[strings.ToLower(fields[0])] = fields[2] == marker
		}
	}
	return users, err
}

// isOurs also goes by the records, which are saved before a user is made, since Samba sets the marker in a second step.
func (s *Server) isOurs(name string, marked bool) bool {
	return marked || slices.ContainsFunc(s.all(), func(r record) bool { return r.Admits(name) })
}

// prepareAccounts gives the share's users and ids Unix accounts, which Samba needs. Nobody can log in to those that it makes.
func (s *Server) prepareAccounts(ctx context.Context, share Share) error {
	existing, err := s.sambaUsers(ctx)
	if err != nil {
		return err
	}
	for _, u := range share.Users {
		if marked, exists := existing[u.Name]; exists && !s.isOurs(u.Name, marked) {
			return serve.Refuse(serve.Conflict,
				"the node's Samba already has a user %[1]s, who is left alone: choose another name, or remove that one with pdbedit -x %[1]s", u.Name)
		}
	}
	for _, gid := range slices.Compact([]uint32{DefaultID, share.GID}) {
		if err := s.ensureGroup(ctx, gid); err != nil {
			return err
		}
	}
	accounts := share.Users
	if share.UID != 0 {
		accounts = append(slices.Clone(accounts), User{Name: nameForID(userPrefix, share.UID), UID: share.UID})
	}
	for _, u := range accounts {
		if err := s.ensureAccount(ctx, u); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) ensureGroup(ctx context.Context, gid uint32) error {
	if gid == 0 {
		return nil
	}
	name := nameForID(groupPrefix, gid)
	if entry, err := serve.Getent(ctx, s.run, "group", name); entry != nil || err != nil {
		return err
	}
	return s.change(ctx, "groupadd", "--non-unique", "--gid", fmt.Sprint(gid), name)
}

func (s *Server) ensureAccount(ctx context.Context, u User) error {
	entry, err := serve.Getent(ctx, s.run, "passwd", u.Name)
	if err != nil {
		return err
	}
	var uid []string
	if u.UID != 0 {
		uid = []string{"--non-unique", "--uid", fmt.Sprint(u.UID)}
	}
	switch {
	case entry == nil:
		return s.change(ctx, "useradd", slices.Concat([]string{
			"--system", "--comment", marker, "--no-create-home", "--home-dir", "/nonexistent", "--shell", "/bin/false",
			"--gid", nameForID(groupPrefix, DefaultID),
		}, uid, []string{u.Name})...)
	case len(entry) < 5:
		return fmt.Errorf("getent passwd %s: unexpected output", u.Name)
	case entry[2] == "0":
		return serve.Refuse(serve.Invalid, "the node's account %s is root: choose another name", u.Name)
	case entry[2] == strconv.FormatUint(uint64(u.UID), 10), u.UID == 0 && entry[4] == marker:
		return nil
	case entry[4] != marker:
		// Samba would open its home directory, so a name alone is no consent.
		return serve.Refuse(serve.Conflict,
			"the node has its own account %s, with the uid %s: to use it, give the user that uid in spec.smb.users; or choose another name", u.Name, entry[2])
	}
	return s.change(ctx, "usermod", append(uid, u.Name)...)
}

func (s *Server) setPasswords(ctx context.Context, share Share) error {
	for _, u := range share.Users {
		if s.passwords[u.Name] == u.Password {
			continue
		}
		if _, err := s.run.Run(ctx, host.Command{
			Name: "pdbedit", Args: []string{"--create", "--password-from-stdin", "--fullname=" + marker, "--user=" + u.Name},
			Stdin: []byte(strings.Repeat(u.Password+"\n", 2)), Changes: true,
		}); err != nil {
			return err
		}
		s.passwords[u.Name] = u.Password
	}
	return nil
}

// dropUnusedUsers takes from Samba those of ours whom no share admits. Their Unix accounts stay, so that no other gets their files.
func (s *Server) dropUnusedUsers(ctx context.Context) error {
	users, err := s.sambaUsers(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(users)) {
		if !users[name] || slices.ContainsFunc(s.all(), func(r record) bool { return !r.Retired && r.Admits(name) }) {
			continue
		}
		delete(s.passwords, name)
		if err := s.change(ctx, "pdbedit", "--delete", "--user="+name); err != nil {
			return err
		}
	}
	return nil
}
