package serve

import (
	"context"
	"errors"
	"os/exec"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// Service is a systemd unit that serves shares. Name and Daemon are what messages call it and its process.
type Service struct{ Unit, Name, Daemon string }

// Start runs systemctl with arguments that start the unit. A host on which that fails is refused.
func (s Service) Start(ctx context.Context, run host.Runner, args ...string) error {
	_, err := run.Run(ctx, host.Command{Name: "systemctl", Args: append(args, s.Unit), Changes: true})
	if errors.Is(err, exec.ErrNotFound) {
		return Refuse(Unavailable, "%s is not running, and the node has no systemd: start it with the node's init system", s.Daemon)
	} else if exit, ok := errors.AsType[*host.ExitError](err); ok {
		return Refuse(Unavailable, "%s does not start (%v): journalctl -u %s on the node says why", s.Name, exit, s.Unit)
	}
	return err
}

// Getent returns the fields of an entry of the host's passwd or group database, or nil if there is none.
func Getent(ctx context.Context, run host.Runner, database, key string) ([]string, error) {
	const noSuchEntry = 2
	out, err := run.Run(ctx, host.Command{Name: "getent", Args: []string{database, key}})
	if exit, ok := errors.AsType[*host.ExitError](err); ok && exit.Code == noSuchEntry {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return strings.Split(string(out), ":"), nil
}
