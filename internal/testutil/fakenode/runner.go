package fakenode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// Run implements host.Runner.
func (h *Host) Run(_ context.Context, c host.Command) ([]byte, error) {
	var out string
	err := h.call(c.String(), c.Changes, func() (err error) {
		if c.Name == "smartctl" {
			out = cmp.Or(h.smart[c.Args[len(c.Args)-1]], `{"smart_status": {"passed": true}, "temperature": {"current": 31}}`)
			return nil
		}
		out, err = h.simulateWithKeys(c)
		return err
	})
	if exit, ok := errors.AsType[*host.ExitError](err); ok {
		err = &host.ExitError{Command: c, Code: exit.Code, Stderr: exit.Stderr}
	}
	if err != nil {
		return nil, err
	}
	return []byte(out), nil
}

// Follow implements host.Runner, with the events given to Emit.
func (h *Host) Follow(ctx context.Context, _ host.Command, line func(string)) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case text := <-h.events:
			line(text)
		}
	}
}

// Emit waits until somebody follows the events, and gives them one of this class, with these further lines.
func (h *Host) Emit(pool, class string, fields ...string) {
	for _, line := range slices.Concat([]string{fmt.Sprintf("class = %q", class), fmt.Sprintf("pool = %q", pool)}, fields, []string{"eid = 0x1"}) {
		h.events <- "        " + line
	}
}

// ByHand runs zfs and zpool as an administrator would, unseen by Calls and Intercept. POOL stands for Pool.
func (h *Host) ByHand(lines ...string) {
	h.t.Helper()
	defer h.lock()()
	for _, line := range lines {
		words := strings.Fields(strings.ReplaceAll(line, "POOL", Pool))
		_, err := h.simulate(words[0], words[1:])
		require.NoError(h.t, err, line)
	}
}

// arguments are a command's options by flag, and its other words.
type arguments struct {
	options map[string][]string
	words   []string
}

func (a arguments) has(flag string) bool { return a.options[flag] != nil }

func (a arguments) last() string { return a.words[len(a.words)-1] }

func (h *Host) simulate(name string, args []string) (string, error) {
	valued := []string{"-o", "-O", "-d", "-V"}
	if name == "zfs" {
		valued = append(valued, "-t")
	}
	if args[0] == "destroy" {
		valued = nil
	}
	a := arguments{options: map[string][]string{}}
	for i := 1; i < len(args); i++ {
		switch flag := args[i]; {
		case slices.Contains(valued, flag):
			i++
			fallthrough
		case strings.HasPrefix(flag, "-"):
			a.options[flag] = append(a.options[flag], args[i])
		default:
			a.words = append(a.words, flag)
		}
	}
	if out, own, err := h.simulateUpkeep(name, args[0], a); own {
		return out, err
	}
	switch {
	case name == "zpool":
		return h.zpool(args[0], a)
	case args[0] == "version":
		return h.version, nil
	}
	return h.zfs(args[0], a)
}

// lastGUID is shared by all hosts, whose agents meet in one API server.
var lastGUID atomic.Uint64

func (*Host) newGUID() string {
	return strconv.FormatUint(1e19+lastGUID.Add(1), 10)
}

func (h *Host) unknown(command string) error {
	h.t.Errorf("fakenode does not simulate %s", command)
	return errors.ErrUnsupported
}

func assign(properties map[string]string, pairs []string) map[string]string {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		properties[name] = value
	}
	return properties
}
