//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// TestSmokeUpkeep takes an encrypted pool on slices from a ZPoolSet through a scrub and a new key, and hands it to another ZPool.
func TestSmokeUpkeep(t *testing.T) {
	d := plugDisks(t, series(1)...)[0]
	first, second, set := newPassphrase(t), newHexKey(t), poolSetNamed(unique("set"))
	server.label(t, "e2e.test/"+set.name, "member")
	set.removeWithPoolsLater(t, set.name, server)
	const spec = "nodeSelector: {matchLabels: {e2e.test/%s: member}}, template: {spec: {%s, %s}}"
	vdevs := vdevGroups(vdevGroup("data", "type: stripe, slack: 16Mi", d))
	set.apply(t, spec, set.name, vdevs, first.field())
	member := set.poolOn(server)
	guid := member.settled(t).Status.GUID
	sample := place{on: server, path: "/" + set.name + "/sample"}
	sum := sample.write(t)

	member.task(t, "Scrub").succeeds(t, "0 errors")
	set.apply(t, spec, set.name, vdevs, second.replacing(first))
	awaitKeyOf(t, member.object, second)

	set.delete(t)
	member.delete(t)
	server.sh(t, "%s", untilIdle("zpool export "+set.name))
	heir := poolNamed(set.name)
	heir.removeLater(t)
	heir.apply(t, "import: {guid: %q}, %s", guid, second.field())
	heir.settled(t)
	assert.Equal(t, sum, sample.read(t))
}
