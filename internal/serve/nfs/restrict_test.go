package nfs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRestrictNeedsNoMountAndAdmitsNobody(t *testing.T) {
	h, s := serving(t, share("a", "192.0.2.0/24", "192.0.2.7/32 ro", "2001:db8::/64"))
	h.unmountAll()
	require.NoError(t, s.Restrict(t.Context(), "a", share("a", "192.0.2.0/25", "198.51.100.0/24", "::/0 ro").Clients))
	assert.Equal(t, []string{"/tank/a 192.0.2.0/25 rw", "/tank/a 192.0.2.7 ro", "/tank/a 2001:db8::/64 ro"}, h.admitted())
}

func TestWithdrawTakesChildrenAndSnapshotsAlong(t *testing.T) {
	parent, child := share("a", "192.0.2.0/24"), share("b", "192.0.2.0/24")
	child.Owner = ChildOwner("a", "7")
	h, s := serving(t, parent, child)
	require.NoError(t, s.Withdraw(t.Context(), "a"))
	assert.Empty(t, h.read(etabFile))
}

func TestSidelineRefusesOnlyClientsThatHaveAnotherExport(t *testing.T) {
	alone, shared, working := share("alone", "198.51.100.0/24"), share("shared", "192.0.2.7/32"), share("working", "192.0.2.0/24")
	h, s := serving(t, alone, shared, working)
	h.unmountAll()
	h.mount(working)
	require.NoError(t, s.Sideline(t.Context(), "alone"))
	require.NoError(t, s.Sideline(t.Context(), "shared"))
	assert.Equal(t, []string{"/tank/alone 198.51.100.0/24 rw", "/tank/working 192.0.2.0/24 rw"}, h.admitted())

	h.mount(shared)
	require.NoError(t, s.Serve(t.Context(), shared))
	assert.Contains(t, h.admitted(), "/tank/shared 192.0.2.7 rw")
}

func TestADroppedClientIsExpiredIfOthersHaveFilesOpen(t *testing.T) {
	a := share("a", "192.0.2.0/24")
	h, s := serving(t, a)
	mounts, err := s.mounts.Read()
	require.NoError(t, err)
	h.write(unlockFile, "")
	for id, address := range map[string]string{"1": "192.0.2.7", "2": "192.0.2.8"} {
		h.write(clientsDir+"/"+id+"/info", `address: "`+address+`:946"`+"\n")
		h.write(clientsDir+"/"+id+"/states", `- 0x1: { type: lock, superblock: "`+deviceText(mounts.Device(a.Path))+`:3", filename: "x" }`+"\n")
		h.write(clientsDir+"/"+id+"/ctl", "")
	}
	require.NoError(t, s.Serve(t.Context(), share("a", "192.0.2.8/32")))
	assert.Equal(t, []string{"expire\n", "", ""}, []string{h.read(clientsDir + "/1/ctl"), h.read(clientsDir + "/2/ctl"), h.read(unlockFile)})
}
