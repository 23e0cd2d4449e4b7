//go:build e2e

package e2e

import (
	"context"
	"strconv"
	"strings"
	"testing"

	"github.com/zfs-operator/zfs-operator/internal/host"
	"github.com/zfs-operator/zfs-operator/internal/testutil/zfscontract"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestSmokeZFSKeepsTheContractOfItsFake(t *testing.T) {
	t.Parallel()
	parent := SharedPool(t).Name + "/contract"
	Server.Sh(t, "zfs create %s", parent)
	Server.Later(t, "zfs destroy -r %s", parent)
	zfscontract.Run(t, zfs.NewRemote(serverRunner{}), parent)
}

// serverRunner runs commands on the server. It follows none.
type serverRunner struct{ host.Runner }

func (serverRunner) Run(_ context.Context, c host.Command) ([]byte, error) {
	line := c.Name
	for _, arg := range c.Args {
		line += " " + Quote(arg)
	}
	// The first line is the exit code, and the rest the output or else the complaint.
	out, err := Server.Try(`code=0; out=$(printf %%s %s | %s 2>&1) || code=$?; printf '%%s\n%%s' $code "$out"`, Quote(string(c.Stdin)), line)
	if err != nil {
		return nil, err
	}
	first, text, _ := strings.Cut(out, "\n")
	code, err := strconv.Atoi(first)
	if code != 0 {
		return nil, &host.ExitError{Command: c, Code: code, Stderr: text}
	}
	return []byte(text), err
}
