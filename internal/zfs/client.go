// Package zfs is the only caller of zfs and zpool. Results and errors are typed.
package zfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zfs-operator/zfs-operator/internal/host"
)

// KstatDir is where the kernel module publishes each imported pool's state.
const KstatDir = "/proc/spl/kstat/zfs"

// slowTimeout covers creating or importing a pool of 90 spinning disks, and reading thousands of datasets.
const slowTimeout = 30 * time.Minute

// Errors that callers tell apart. Exit codes cannot, so they come from the kstat and from the text of ZFS.
var (
	ErrNotImported = errors.New("the pool is not imported")
	ErrSuspended   = errors.New("the pool is suspended")
	ErrBusy        = errors.New("busy")
	ErrNoSpace     = errors.New("out of space")
	// ErrDeviceAway is usual for a moment after a disk was partitioned or closed, while udev makes its links anew.
	ErrDeviceAway = errors.New("a device is unavailable")
	// ErrForeign is a pool that another host had last, and did not export.
	ErrForeign = errors.New("the pool may be in use on another host")
	// ErrChanging means that two reads disagree, so that the caller should start over.
	ErrChanging = errors.New("it changed while it was being read")

	errNoDataset    = errors.New("no such dataset")
	errHoldAsWanted = errors.New("the hold is already as wanted")
)

var knownFailures = map[string]error{
	": dataset does not exist":           errNoDataset,
	"tag already exists on this dataset": errHoldAsWanted,
	"no such tag on this dataset":        errHoldAsWanted,
	"is busy":                            ErrBusy,
	"out of space":                       ErrNoSpace,
	"greater than available":             ErrNoSpace,
	"I/O is currently suspended":         ErrSuspended,
	"in use from another system":         ErrForeign,
	"devices is currently unavailable":   ErrDeviceAway,
}

// Client runs the host's zfs and zpool.
type Client struct {
	run      host.Runner
	kstatDir string
	remote   bool
	versions atomic.Pointer[Versions]
	// departing has the names of the pools in a Departure.
	departing sync.Map
	// inspecting is held while a pool is imported to be read.
	inspecting sync.Mutex
}

// New returns a Client that reads pools' states from kstatDir.
func New(run host.Runner, kstatDir string) *Client {
	return &Client{run: run, kstatDir: kstatDir}
}

// NewRemote returns a Client for another host, whose pools' states it cannot read.
func NewRemote(run host.Runner) *Client { return &Client{run: run, remote: true} }

// PoolOf returns the pool of a dataset's full name.
func PoolOf(dataset string) string {
	pool, _, _ := strings.Cut(dataset, "/")
	return pool
}

// Ancestors lists the datasets above one, starting with the pool's root.
func Ancestors(dataset string) []string {
	var ancestors []string
	for i, c := range dataset {
		if c == '/' {
			ancestors = append(ancestors, dataset[:i])
		}
	}
	return ancestors
}

// Check returns nil if commands may run against the pool. It runs none itself.
func (c *Client) Check(pool string) error {
	if _, departing := c.departing.Load(pool); departing {
		return fmt.Errorf("%s: %w", pool, ErrNotImported)
	}
	return c.checkKernel(pool)
}

func (c *Client) checkKernel(pool string) error {
	if c.remote {
		return nil
	}
	state, err := c.State(pool)
	if state == "SUSPENDED" {
		return fmt.Errorf("%s: %w", pool, ErrSuspended)
	}
	return err
}

// Imported lists the imported pools, suspended ones too. It runs no command.
func (c *Client) Imported() ([]string, error) {
	entries, err := os.ReadDir(c.kstatDir)
	var pools []string
	for _, entry := range entries {
		// A scan for pools shows up as "$import".
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), "$") {
			pools = append(pools, entry.Name())
		}
	}
	return pools, err
}

// onPool runs a command against an imported pool.
func (c *Client) onPool(ctx context.Context, pool string, cmd host.Command) (string, error) {
	if err := c.Check(pool); err != nil {
		return "", err
	}
	cmd.Scope = cmp.Or(cmd.Scope, "pool "+pool)
	cmd.ShouldAbort = func() bool { return errors.Is(c.checkKernel(pool), ErrSuspended) }
	out, err := c.exec(ctx, cmd)
	if !cmd.Changes {
		// A pool that goes away during a read leaves datasets out, or makes them "not exist".
		if gone := c.Check(pool); gone != nil {
			return "", gone
		}
	}
	if err != nil && cmd.ShouldAbort() {
		return out, failure{error: err, kind: ErrSuspended}
	}
	return out, err
}

// do is onPool for a command whose output is of no use.
func (c *Client) do(ctx context.Context, pool string, cmd host.Command) error {
	_, err := c.onPool(ctx, pool, cmd)
	return err
}

func (c *Client) exec(ctx context.Context, cmd host.Command) (string, error) {
	out, err := c.run.Run(ctx, cmd)
	var exit *host.ExitError
	if errors.As(err, &exit) {
		// A refused argument is followed by pages of usage.
		exit.Stderr, _, _ = strings.Cut(exit.Stderr, " usage:")
		for text, kind := range knownFailures {
			if strings.Contains(exit.Stderr, text) {
				return string(out), failure{error: err, kind: kind}
			}
		}
	}
	return string(out), err
}

// failure is a failed command that also matches one of this package's errors.
type failure struct {
	error
	kind error
}

func (f failure) Unwrap() []error { return []error{f.error, f.kind} }

func read(name string, args ...string) host.Command { return host.Command{Name: name, Args: args} }

func change(name string, args ...string) host.Command {
	return host.Command{Name: name, Args: args, Changes: true}
}

func slow(cmd host.Command) host.Command {
	cmd.Timeout = slowTimeout
	return cmd
}
