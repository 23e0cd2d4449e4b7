//go:build e2e

package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// startBusyEverywhere has all four protocols in use.
func startBusyEverywhere(t *testing.T, p Pool) ([]Claim, []BusyPod) {
	t.Helper()
	classes := Mapped(AllProtocols, p.Class)
	// These read back differently from how they are typed.
	classes[0], classes[2] = classes[0].With("zfs/xattr: sa, zfs/recordsize: 1M"), classes[2].With("blockSize: 128K")
	claims := CreateClaims(t, Mapped(Create(t, classes...), Class.Claim)...)
	local, remote := PodOn(Server, claims[0]), PodOn(Client, claims[1:]...)
	// The release that the upgrade starts from needs a user id for which the server has no account.
	remote.Security = "runAsUser: 1717, runAsGroup: 1717, fsGroup: 2000"
	return claims, StartBusyPods(t, local, remote)
}

func TestVolumesAcrossARestartOfOurPods(t *testing.T) {
	NeedCSI(t)
	p := ForgetfulPool(t)
	claims, pods := startBusyEverywhere(t, p)
	history, offered := p.History(t, ""), Served(t)

	RestartOurPods(t)
	for _, c := range claims {
		c.Dataset(t).Ready(t)
	}
	for _, b := range pods {
		b.AssertUndisturbed(t)
	}
	assert.Equal(t, history, p.History(t, ""), "a second pass changed something")
	assert.Equal(t, offered, Served(t))

	// The new pods of ours started while the volumes were mounted, and must hold no copy of those mounts.
	DeleteAll(t, pods...)
	DeleteClaims(t, claims...)
	p.AwaitNoVolumes(t)
	assert.Empty(t, Client.Sessions(t))
}

func TestVolumesAcrossAnUninstall(t *testing.T) {
	NeedCSI(t)
	claims, pods := startBusyEverywhere(t, SharedPool(t))
	sums := pods[1].Write(t)
	reinstall := Once(func() { require.NoError(t, Lab.Install(context.Background())) })
	t.Cleanup(reinstall)
	_, err := vmlab.Output(Lab.Helm(t.Context(), "uninstall", "zfs-operator", "--namespace", Namespace))
	require.NoError(t, err)
	AwaitNoAgent(t)
	for _, b := range pods {
		b.Advance(t)
	}

	reinstall()
	for _, b := range pods {
		b.AssertUndisturbed(t)
	}
	DeleteAll(t, pods...)
	AwaitDetached(t, claims...)
	assert.Equal(t, sums, StartPod(t, Client, claims[1:]...).Read(t))
}

func TestVolumesAcrossAPowerCut(t *testing.T) {
	NeedPowerCut(t)
	NeedCSI(t)
	p := DurablePool(t)
	claims := p.NewClaims(t, NetworkProtocols...)
	busy := StartBusyPods(t, PodOn(Client, claims...))[0]
	identities := func() []string {
		return append(strings.Split(Server.Sh(t,
			"cat /sys/kernel/config/target/core/*/*/wwn/vpd_unit_serial /sys/kernel/config/nvmet/subsystems/*/namespaces/*/device_uuid"), "\n"),
			claims[0].Dataset(t).FSID(t))
	}
	before := identities()

	PowerCut(t)
	busy.AssertUndisturbed(t)
	assert.ElementsMatch(t, before, identities())

	// Serving more must not drop what was restored at boot.
	AwaitAgent(t, "")
	StartPod(t, Client, p.NewClaims(t, NetworkProtocols...)...).Write(t)
	busy.AssertUndisturbed(t)
}
