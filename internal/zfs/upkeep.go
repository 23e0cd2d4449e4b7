package zfs

import (
	"context"
	"regexp"
	"strconv"
	"strings"
)

// StartScrub starts a scrub, or resumes one that is paused.
func (c *Client) StartScrub(ctx context.Context, pool string) error {
	return c.do(ctx, pool, slow(change("zpool", "scrub", pool)))
}

// PauseScrub pauses the running scrub. It stays paused across a reboot.
func (c *Client) PauseScrub(ctx context.Context, pool string) error {
	return c.do(ctx, pool, change("zpool", "scrub", "-p", pool))
}

// Clear resets the error counts and faults of one member, or with an empty GUID of all.
// It is the one command that runs against a suspended pool, which it resumes if the disks are back.
func (c *Client) Clear(ctx context.Context, pool, guid string) error {
	cmd := change("zpool", "clear", pool)
	if guid != "" {
		cmd.Args = append(cmd.Args, guid)
	}
	// A scope of its own, since it is what frees the commands that are stuck on the pool.
	cmd.Scope = "clear " + pool
	_, err := c.exec(ctx, cmd)
	return err
}

// Trims is the state of trimming on a pool's members that can be trimmed now.
type Trims struct {
	// Idle and Running hold GUIDs. One whose trim was suspended by hand is in neither.
	Idle, Running []string
	// Percent is that of the slowest running member.
	Percent float64
}

var trimPattern = regexp.MustCompile(`\((\d+)% trimmed, (started|suspended|completed)`)

// ReadTrims asks how far trimming is.
func (c *Client) ReadTrims(ctx context.Context, pool string) (Trims, error) {
	out, err := c.onPool(ctx, pool, read("zpool", "status", "-pg", "-t", pool))
	if err != nil {
		return Trims{}, err
	}
	status, err := parseStatus(out)
	trims := Trims{Percent: 100}
	for _, top := range status.Vdevs {
		for _, leaf := range top.Leaves() {
			switch m := trimPattern.FindStringSubmatch(leaf.Note); {
			case top.Role == "cache" || top.Role == "spare" || leaf.State != Online || strings.Contains(leaf.Note, "(trim unsupported)"):
			case m == nil || m[2] == "completed":
				trims.Idle = append(trims.Idle, leaf.Name)
			case m[2] == "started":
				percent, _ := strconv.ParseFloat(m[1], 64) // the pattern admits only digits
				trims.Running, trims.Percent = append(trims.Running, leaf.Name), min(trims.Percent, percent)
			}
		}
	}
	return trims, err
}

// StartTrim trims these members. Given only the pool, ZFS would fail over each one that is away or already at it.
func (c *Client) StartTrim(ctx context.Context, pool string, guids []string) error {
	if len(guids) == 0 {
		return nil
	}
	return c.do(ctx, pool, slow(change("zpool", append([]string{"trim", pool}, guids...)...)))
}
