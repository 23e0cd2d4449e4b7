package layout

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGroupsDerivesShape(t *testing.T) {
	type shape struct {
		role         Role
		kind         Type
		width, count int
	}
	for fields, want := range map[string]shape{
		`type: mirror, devices: [a, b, c]`:                       {Data, Mirror, 3, 1},
		`type: Mirror, width: 2, devices: [a, b, c, d]`:          {Data, Mirror, 2, 2},
		`type: RAIDZ, count: 2, devices: [a, b, c, d, e, f]`:     {Data, Raidz1, 3, 2},
		`type: stripe, devices: [a, b, c]`:                       {Data, Stripe, 1, 3},
		`type: raidz3, width: 4, selector: {model: x}`:           {Data, Raidz3, 4, 1},
		`role: Cache, devices: [a, b]`:                           {Cache, Stripe, 1, 2},
		`role: SPARE, count: 6, selector: {rotational: false}`:   {Spare, Stripe, 1, 6},
		`role: log, type: mirror, width: 2, selector: {bay: e*}`: {Log, Mirror, 2, 1},
	} {
		t.Run(fields, func(t *testing.T) {
			g := mustParse(t, `{name: g, `+fields+`}, {name: d, type: stripe, devices: [z]}`)[0]
			assert.Equal(t, want, shape{g.Role, g.Type, g.Width, g.Count})
		})
	}
}

func TestGroupsRefuses(t *testing.T) {
	for fields, want := range map[string]string{
		`type: mirror, devices: [a]`:                                                "group g: a mirror needs a width of at least 2, not 1",
		`type: raidz2, devices: [a, b]`:                                             "at least 3, not 2",
		`type: raidz3, count: 2, devices: [a, b, c, d, e, f]`:                       "at least 4, not 3",
		`type: mirror, width: 2, devices: [a, b, c]`:                                "devices names 3",
		`type: mirror, count: 4, devices: [a, b]`:                                   "devices names 2",
		`type: mirror, selector: {model: x}`:                                        "give the width",
		`type: mirror, width: -2, selector: {model: x}`:                             "at least 1",
		`type: mirror, width: 256, selector: {model: x}`:                            "255 disks",
		`type: stripe, width: 2, selector: {model: x}`:                              "have width 1",
		`type: draid2, width: 6, draid: {data: 4, spares: 1}, selector: {model: x}`: "need a width of at least 7, not 6",
		`type: mirror, draid: {data: 1}, devices: [a, b]`:                           "draid goes with",
		`type: stripe, partitionSize: 12, devices: [a]`:                             "add a unit",
		`type: mirror, devices: [a, A]`:                                             "name each device once",
		`type: raid5, devices: [a]`:                                                 "choose a type",
		`devices: [a]`:                                                              "choose a type",
		`role: slog, type: stripe, devices: [a]`:                                    `role "slog"`,
		`role: cache, type: mirror, devices: [a, b]`:                                "takes no type",
		`role: special, type: raidz, devices: [a, b]`:                               "stripe or mirror",
		`role: spare, devices: [a]`:                                                 "the role data",
		`type: stripe`:                                                              "either devices or a selector",
		`type: stripe, devices: [a], selector: {model: x}`:                          "either devices or a selector",
		`type: stripe, selector: {}`:                                                "every disk",
		`type: stripe, selector: {minSize: "0"}`:                                    "every disk",
		`type: stripe, selector: {model: x, maxSize: 0G}`:                           "no disk fits",
		`type: stripe, selector: {model: "ST*[0-9"}`:                                "not a valid glob",
		`type: stripe, selector: {minSize: 4Ti, maxSize: 4T}`:                       "minSize 4Ti is more than maxSize 4T",
		`type: stripe, selector: {minSize: big}`:                                    "minSize:",
		`type: raidz, width: 19, count: 27, selector: {model: x}`:                   "513 disks",
		`type: stripe, count: 257, selector: {model: x}`:                            "257 vdevs",
		`type: stripe, devices: [a]}, {name: g, role: cache, devices: [b]`:          "two groups are named g",
	} {
		t.Run(fields, func(t *testing.T) {
			_, err := parse(t, `{name: g, `+fields+`}`)
			require.ErrorContains(t, err, want)
		})
	}
}

func TestSelectorMatches(t *testing.T) {
	disk := blankDisk("A", "Ultra 2.5/SAS")
	for selector, want := range map[string]bool{
		`model: "ULTRA*sas"`:               true,
		`model: ultra`:                     false,
		`vendor: "q?mu", transport: SAS`:   true,
		`vendor: qemu, transport: sata`:    false,
		`bay: "*"`:                         false,
		`minSize: 4T`:                      true,
		`minSize: 4Ti`:                     false,
		`maxSize: 4T`:                      false,
		`maxSize: 4000787030016`:           true,
		`rotational: true`:                 true,
		`rotational: false, model: ultra*`: false,
	} {
		g := mustParse(t, `{name: g, type: stripe, selector: {`+selector+`}}`)[0]
		assert.Equal(t, want, g.Selector.Matches(&disk), selector)
	}
}
