package disks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// seat lays out a slot as the kernel's ses driver does. No such hardware was recorded.
func (n *node) seat(serial, enclosure, id string, slot int) {
	dir := "/sys/class/enclosure/" + enclosure
	n.put(dir+"/id", id+"\n")
	component := fmt.Sprintf("%s/Slot %02d", dir, slot+1)
	n.put(component+"/slot", fmt.Sprintln(slot))
	if serial != "" {
		n.link(component+"/device", n.root+n.sys(serial, "device"))
	}
}

func baysIn(inv Inventory) map[string]string {
	bays := map[string]string{}
	for _, d := range inv {
		if d.Bay != "" {
			bays[d.Serial] = d.Bay
		}
	}
	return bays
}

func TestBaysFromEnclosures(t *testing.T) {
	n := newNode(t)
	n.WithEnclosures(t.TempDir())
	n.seat("FIX000", "0:0:9:0", "0x500b", 3)
	n.seat("", "0:0:9:0", "0x500b", 4)
	n.seat("FIX005", "0:0:9:0", "0x500b", 7)
	n.seat("FIX002", "0:0:9:0", "0x500b", 5)
	n.seat("FIX001", "1:0:9:0", "0x500a", 12)
	assert.Equal(t, map[string]string{"FIX000": "e1s3", "FIX001": "e0s12", "FIX005": "e1s5"}, baysIn(n.inventory()), "an alias wins")

	n.remove("/sys/class/enclosure")
	n.seat("FIX000", "4:0:1:0", "0x500b", 3)
	n.seat("FIX003", "5:0:1:0", "0x5001", 0)
	n.Invalidate()
	assert.Equal(t, map[string]string{"FIX000": "e1s3", "FIX003": "e2s0", "FIX005": "e1s5"}, baysIn(n.inventory()))
}

func TestGivenBaysWin(t *testing.T) {
	n := newNode(t)
	pathOf := func(serial string) string {
		links := n.device(serial).Links
		return links[slices.IndexFunc(links, func(link string) bool { return strings.HasPrefix(link, byPath) })]
	}
	bays := Bays{"E1S5": pathOf("FIX000"), "a": strings.ToUpper(trimByPath(pathOf("FIX012"))), "empty": "pci-0000:09:00.0-ata-1"}
	require.NoError(t, bays.Validate())
	inv := n.inventory()
	inv.NameBays(bays)
	assert.Equal(t, map[string]string{"FIX000": "E1S5", "FIX012": "a"}, baysIn(inv))
	assert.Equal(t, "FIX000", mustFind(t, inv, "e1s5").Name)
	assert.Equal(t, "FIX012", inv[len(inv)-1].Serial)
}

func TestBadBays(t *testing.T) {
	for want, bays := range map[string]Bays{
		"cannot name a bay": {"top left": "pci-1"},
		`has "/dev/sda"`:    {"a": "/dev/sda"},
		"a whole disk":      {"a": "pci-1-part1"},
		"letter case":       {"a": "pci-1", "A": "pci-2"},
		"the same path":     {"a": "pci-1", "b": byPath + "pci-1"},
	} {
		assert.ErrorContains(t, bays.Validate(), want)
	}
}
