//go:build e2e

package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

// startBusyEverywhere has all four protocols in use.
func startBusyEverywhere(t *testing.T, p pool) ([]claim, []busyPod) {
	t.Helper()
	classes := mapped(allProtocols, p.class)
	// These read back differently from how they are typed.
	classes[0], classes[2] = classes[0].with("zfs/xattr: sa, zfs/recordsize: 1M"), classes[2].with("blockSize: 128K")
	claims := createClaims(t, mapped(create(t, classes...), class.claim)...)
	local, remote := podOn(server, claims[0]), podOn(client, claims[1:]...)
	// The release that the upgrade starts from needs a user id for which the server has no account.
	remote.security = "runAsUser: 1717, runAsGroup: 1717, fsGroup: 2000"
	return claims, startBusyPods(t, local, remote)
}

func TestVolumesAcrossARestartOfOurPods(t *testing.T) {
	needCSI(t)
	p := forgetfulPool(t)
	claims, pods := startBusyEverywhere(t, p)
	history, offered := p.history(t, ""), served(t)

	restartOurPods(t)
	for _, c := range claims {
		c.dataset(t).ready(t)
	}
	for _, b := range pods {
		b.assertUndisturbed(t)
	}
	assert.Equal(t, history, p.history(t, ""), "a second pass changed something")
	assert.Equal(t, offered, served(t))

	// The new pods of ours started while the volumes were mounted, and must hold no copy of those mounts.
	deleteAll(t, pods...)
	deleteClaims(t, claims...)
	p.awaitNoVolumes(t)
	assert.Empty(t, client.sessions(t))
}

func TestVolumesAcrossAnUninstall(t *testing.T) {
	needCSI(t)
	claims, pods := startBusyEverywhere(t, sharedPool(t))
	sums := pods[1].write(t)
	reinstall := once(func() { require.NoError(t, lab.Install(context.Background())) })
	t.Cleanup(reinstall)
	_, err := vmlab.Output(lab.Helm(t.Context(), "uninstall", "zfs-operator", "--namespace", namespace))
	require.NoError(t, err)
	awaitNoAgent(t)
	for _, b := range pods {
		b.advance(t)
	}

	reinstall()
	for _, b := range pods {
		b.assertUndisturbed(t)
	}
	deleteAll(t, pods...)
	awaitDetached(t, claims...)
	assert.Equal(t, sums, startPod(t, client, claims[1:]...).read(t))
}

func TestVolumesAcrossAPowerCut(t *testing.T) {
	needPowerCut(t)
	needCSI(t)
	p := durablePool(t)
	claims := p.newClaims(t, networkProtocols...)
	busy := startBusyPods(t, podOn(client, claims...))[0]
	identities := func() []string {
		return append(strings.Split(server.sh(t,
			"cat /sys/kernel/config/target/core/*/*/wwn/vpd_unit_serial /sys/kernel/config/nvmet/subsystems/*/namespaces/*/device_uuid"), "\n"),
			claims[0].dataset(t).fsid(t))
	}
	before := identities()

	powerCut(t)
	busy.assertUndisturbed(t)
	assert.ElementsMatch(t, before, identities())

	// Serving more must not drop what was restored at boot.
	awaitAgent(t, "")
	startPod(t, client, p.newClaims(t, networkProtocols...)...).write(t)
	busy.assertUndisturbed(t)
}
