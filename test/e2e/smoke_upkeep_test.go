//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// TestSmokeUpkeep takes an encrypted pool on slices from a ZPoolSet through a scrub and a new key, and hands it to another ZPool.
func TestSmokeUpkeep(t *testing.T) {
	d := PlugDisks(t, Series(1)...)[0]
	first, second, set := NewPassphrase(t), NewHexKey(t), poolSetNamed(Unique("set"))
	Server.Label(t, "e2e.test/"+set.Name, "member")
	set.removeWithPoolsLater(t, set.Name, Server)
	const spec = "nodeSelector: {matchLabels: {e2e.test/%s: member}}, template: {spec: {%s, %s}}"
	vdevs := VdevGroups(VdevGroup("data", "type: stripe, slack: 16Mi", d))
	set.Apply(t, spec, set.Name, vdevs, first.Field())
	member := set.poolOn(Server)
	guid := member.Settled(t).Status.GUID
	sample := Place{On: Server, Path: "/" + set.Name + "/sample"}
	sum := sample.Write(t)

	member.Task(t, "Scrub").Succeeds(t, "0 errors")
	set.Apply(t, spec, set.Name, vdevs, second.Replacing(first))
	AwaitKeyOf(t, member.Object, second)

	set.Delete(t)
	member.Delete(t)
	Server.Sh(t, "%s", UntilIdle("zpool export "+set.Name))
	heir := PoolNamed(set.Name)
	heir.RemoveLater(t)
	heir.Apply(t, "import: {guid: %q}, %s", guid, second.Field())
	heir.Settled(t)
	assert.Equal(t, sum, sample.Read(t))
}
