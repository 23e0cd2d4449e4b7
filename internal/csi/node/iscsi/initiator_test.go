package iscsi

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/csi/node/block"
	"github.com/zfs-operator/zfs-operator/internal/host"
)

type runFunc struct {
	host.Runner
	run func(host.Command) ([]byte, error)
}

func (r runFunc) Run(_ context.Context, c host.Command) ([]byte, error) { return r.run(c) }

func newInitiator(t *testing.T, run func(host.Command) ([]byte, error)) *Initiator {
	const session = "class/iscsi_session/session4/"
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{
		"module/iscsi_tcp/refcnt": {},
		"net/unix":                {Data: []byte("@ISCSIADM_ABSTRACT_NAMESPACE\n")},
		"block/sdc/dev":           {Data: []byte("8:32\n")},
		session + "initiatorname": {Data: []byte(attach.InitiatorName("id") + "\n")},
		session + "state":         {Data: []byte("FAILED\n")},

		session + "device/target2:0:0/2:0:0:0/vpd_pg80":      {Data: []byte("\x00\x80\x00\x04abc\x00")},
		session + "device/target2:0:0/2:0:0:0/block/sdc/dev": {},
	}))
	return &Initiator{run: runFunc{run: run}, sys: root, proc: root}
}

func TestFindChecksTheSerial(t *testing.T) {
	i := newInitiator(t, nil)
	d, err := i.Find(attach.Access{ID: "id", Serial: "abc"})
	require.NoError(t, err)
	require.Equal(t, block.Device{Name: "sdc", Major: 8, Minor: 32}, d)
	require.Equal(t, block.Down, i.Link(attach.Access{ID: "id"}))
	_, err = i.Find(attach.Access{ID: "id", Serial: "abd"})
	require.ErrorContains(t, err, "another disk")
	_, err = i.Find(attach.Access{ID: "other", Serial: "abc"})
	require.ErrorIs(t, err, block.ErrNoDevice)
}

func TestLoginTriesPortalsInTurn(t *testing.T) {
	var commands []string
	i := newInitiator(t, func(c host.Command) ([]byte, error) {
		commands = append(commands, c.String())
		if slices.Contains(c.Args, "--login") && slices.Contains(c.Args, "192.0.2.1:3260,1") {
			return nil, &host.ExitError{Code: 8}
		}
		return []byte("zfs-operator-new updated.\n"), nil
	})
	require.NoError(t, i.login(t.Context(), attach.Access{ID: "new", Target: "iqn.a", Servers: []string{"192.0.2.1:3260", "192.0.2.2:3260"}}))
	require.Len(t, commands, 7, strings.Join(commands, "\n"))
	require.Equal(t, "iscsiadm -m node -T iqn.a -p 192.0.2.2:3260,1 -I zfs-operator-new --login", commands[6])
}

func TestDisconnectBelievesOnlyTheKernel(t *testing.T) {
	i := newInitiator(t, func(host.Command) ([]byte, error) { return nil, nil })
	require.ErrorContains(t, i.Disconnect(t.Context(), attach.Access{ID: "id"}), "has not ended")
}

func TestWithoutOpenISCSI(t *testing.T) {
	i := newInitiator(t, func(host.Command) ([]byte, error) { return nil, exec.ErrNotFound })
	require.ErrorContains(t, i.login(t.Context(), attach.Access{ID: "new"}), "install the package open-iscsi")
	require.NoError(t, i.Disconnect(t.Context(), attach.Access{ID: "new"}))
}
