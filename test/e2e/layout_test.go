//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

var (
	treeLine     = regexp.MustCompile(`(?m)^\t( *)(\S+)`)
	groupedVdev  = regexp.MustCompile(`^(mirror|raidz\d|draid\d)(?::\w+)*-\d+$`)
	sectionRoles = map[string]string{"logs": "log", "cache": "cache", "spares": "spare", "special": "special", "dedup": "dedup"}
)

// layoutOnDisk gives the role, type and width of each vdev in zpool status.
func layoutOnDisk(t *testing.T, p Pool) (layout []string) {
	t.Helper()
	_, tree, _ := strings.Cut(Server.Sh(t, "zpool status %s", p.Name), "config:")
	var role, vdev string
	var width int
	for _, m := range treeLine.FindAllStringSubmatch(tree, -1) {
		switch depth, name := len(m[1])/2, m[2]; {
		case depth == 0 && name == p.Name:
			role = "data"
		case depth == 0:
			role = sectionRoles[name]
		case depth == 1 && groupedVdev.MatchString(name):
			vdev, width = role+" "+groupedVdev.FindStringSubmatch(name)[1], 0
			layout = append(layout, vdev)
		case depth == 1:
			layout = append(layout, role+" stripe 1")
		default:
			width++
			layout[len(layout)-1] = fmt.Sprintf("%s %d", vdev, width)
		}
	}
	return layout
}

// assertLayout checks the pool and its status against vdevs given as role, type and width.
func assertLayout(t *testing.T, p Pool, want ...string) *v1alpha1.ZPool {
	t.Helper()
	obj := p.Healthy(t)
	assert.ElementsMatch(t, want, layoutOnDisk(t, p), "zpool status")
	assert.ElementsMatch(t, want, reportedLayout(obj), "status.vdevs")
	return obj
}

// awaitLayout is assertLayout for a pool that is still changing.
func awaitLayout(t *testing.T, p Pool, want ...string) {
	t.Helper()
	p.Await(t, fmt.Sprintf("made of %q", want), func(obj *v1alpha1.ZPool) bool {
		return IsSettled(obj) && slices.Equal(reportedLayout(obj), slices.Sorted(slices.Values(want)))
	})
	assertLayout(t, p, want...)
}

func reportedLayout(p *v1alpha1.ZPool) (layout []string) {
	for _, v := range p.Status.Vdevs {
		layout = append(layout, fmt.Sprintf("%s %s %d", v.Role, v.Type, len(v.Disks)))
	}
	slices.Sort(layout)
	return layout
}

func TestLayoutWithEveryRole(t *testing.T) {
	t.Parallel()
	hardware := Series(8)
	hardware[3].Bay = "e7s3"
	hardware[5].SSD, hardware[6].SSD = true, true
	d := PlugDisks(t, hardware...)
	p := NewPool(t, "roles")
	p.Apply(t, `vdevs: [
  {name: main, type: RAIDZ1, devices: %s},
  {name: slog, role: log, type: stripe, devices: [E7S3]},
  {name: l2, role: Cache, devices: [%q]},
  {name: meta, role: special, type: mirror, width: 2, selector: {model: %q, rotational: false}},
  {name: standby, role: spare, devices: [%q]}]`,
		YAMLList(strings.ToLower(d[0].Serial), fmt.Sprintf("0x%X", d[1].WWN), strings.ToUpper(d[2].ID())),
		d[4].Path, strings.ToLower(d[5].Model[:6])+"*", d[7].Serial)

	obj := assertLayout(t, p, "data raidz1 3", "log stripe 1", "cache stripe 1", "special mirror 2", "spare stripe 1")
	groups := SerialsByGroup(obj)
	assert.Equal(t, []string{d[0].Serial, d[1].Serial, d[2].Serial}, groups["main"])
	assert.Equal(t, []string{d[3].Serial}, groups["slog"])
	assert.Equal(t, []string{d[4].Serial}, groups["l2"])
	assert.ElementsMatch(t, []string{d[5].Serial, d[6].Serial}, groups["meta"])
	assert.Equal(t, []string{d[7].Serial}, groups["standby"])
	assert.Equal(t, "e7s3", d[3].AwaitState(t, v1alpha1.DiskInPool).Bay)
}

func TestLayoutStripeOfLoopDevices(t *testing.T) {
	t.Parallel()
	d := AttachForTest(t, true, Series(2))
	p := NewPool(t, "loop")
	p.Apply(t, "%s", Stripe(d...))
	assertLayout(t, p, "data stripe 1", "data stripe 1")
	p.ReadyDataset(t, "loop", "").File().RoundTrip(t)
}

func TestLayoutOfUnequalWidths(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 5)
	p := NewPool(t, "unequal")
	p.Apply(t, "vdevs: [{name: pair, type: raidz1, devices: %s}, {name: trio, type: raidz1, devices: %s}]", Devices(d[:2]...), Devices(d[2:]...))
	assertLayout(t, p, "data raidz1 2", "data raidz1 3")
	p.AwaitWarning(t, "unequal widths")
}

func TestLayoutWaitsForEnoughDisks(t *testing.T) {
	t.Parallel()
	hardware := Series(4)
	d := PlugDisks(t, hardware[:3]...)
	late := hardware[3:]
	t.Cleanup(func() { assert.NoError(t, Detach(false, late)) })
	before := Fingerprints(t, d...)
	p := NewPool(t, "few")
	p.Apply(t, "vdevs: [{name: data, type: mirror, width: 2, count: 2, selector: {model: %s}}]", d[0].Model)
	p.NotReady(t, v1alpha1.ReasonDisksUnavailable, "4", "3")
	assert.Equal(t, before, Fingerprints(t, d...))

	_, err := Attach(false, late)
	require.NoError(t, err)
	assertLayout(t, p, "data mirror 2", "data mirror 2")
}

func TestLayoutEditThatIsNotSupported(t *testing.T) {
	t.Parallel()
	d := NewDisks(t, 3)
	p := NewPool(t, "edit")
	const spec = "vdevs: [{name: data, type: %s, devices: %s}]"
	p.Apply(t, spec, "mirror", Devices(d[:2]...))
	p.Ready(t)
	history, unused := p.History(t, ""), Fingerprints(t, d[2])

	p.Apply(t, spec, "raidz1", Devices(d...))
	assert.Nil(t, p.StalledButReady(t, v1alpha1.ReasonLayoutChanged, "data").Status.Plan)
	p.Apply(t, spec, "mirror", YAMLList(d[0].Path, d[1].Path, "NOSUCHDISK"))
	assert.Nil(t, p.StalledButReady(t, v1alpha1.ReasonDisksUnavailable, "NOSUCHDISK").Status.Plan)
	p.Apply(t, spec, "mirror", Devices(d[:2]...))
	assertLayout(t, p, "data mirror 2")
	assert.Equal(t, history, p.History(t, ""))
	assert.Equal(t, unused, Fingerprints(t, d[2]))
}
