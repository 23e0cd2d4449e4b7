package pool_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// loaded returns an owner that has read the datasets a, a/child and ab.
func loaded(t *testing.T) (*fakenode.Host, *pool.Pool) {
	h := fakenode.New(t)
	h.ByHand("zpool create POOL "+fakenode.Mirror("D0", "D1"), "zfs create POOL/a", "zfs create POOL/a/child", "zfs create POOL/ab")
	p := start(h)
	require.Equal(t, "/a /a/child /ab", names(t, p))
	return h, p
}

func names(t *testing.T, p *pool.Pool) string {
	all, err := p.List(t.Context())
	require.NoError(t, err)
	var names []string
	for _, d := range all[1:] {
		names = append(names, strings.TrimPrefix(d.Name, poolName))
	}
	return strings.Join(names, " ")
}

// afterNextCommand runs meanwhile between a command's reading and its return.
func afterNextCommand(h *fakenode.Host, meanwhile func()) {
	h.Intercept(func(_ string, run func() error) error {
		h.Intercept(nil)
		defer meanwhile()
		return run()
	})
}

func TestOwnerReadsAPoolOnceForAllCallers(t *testing.T) {
	h, p := loaded(t)
	p.Forget()
	h.ForgetCalls()
	const callers = 8
	errs := make(chan error)
	for range callers {
		go func() {
			_, err := p.Get(t.Context(), poolName+"/a")
			errs <- err
		}()
	}
	for range callers {
		require.NoError(t, <-errs)
	}
	assert.Len(t, h.Calls(""), 1)
}

func TestSlowRefreshDoesNotUndoNewerKnowledge(t *testing.T) {
	h, p := loaded(t)
	afterNextCommand(h, func() {
		h.ByHand("zfs create POOL/new")
		_, err := p.Rename(t.Context(), poolName+"/a", poolName+"/moved")
		require.NoError(t, err)
		assert.Equal(t, "/ab /moved /moved/child", names(t, p))
		h.ByHand("zfs destroy POOL/ab")
		for _, name := range []string{"/new", "/ab"} {
			_, err := p.Read(t.Context(), poolName+name)
			require.NoError(t, err)
		}
	})
	require.NoError(t, p.Resync(t.Context()))
	assert.Equal(t, "/moved /moved/child /new", names(t, p))
}

func TestRenameKeepsWhatARefreshSawUnderNeitherName(t *testing.T) {
	h, p := loaded(t)
	afterNextCommand(h, func() {
		h.ByHand("zfs destroy POOL/moved/child", "zfs destroy POOL/moved")
		require.NoError(t, p.Resync(t.Context()))
		h.ByHand("zfs create POOL/moved", "zfs create POOL/moved/child")
	})
	_, err := p.Rename(t.Context(), poolName+"/a", poolName+"/moved")
	require.NoError(t, err)
	assert.Equal(t, "/ab /moved /moved/child", names(t, p))
}

func TestRenameWaitsWhileItsPoolsNamesAreKept(t *testing.T) {
	h, p := loaded(t)
	unlockOther, err := p.RLock(t.Context(), "other")
	require.NoError(t, err)
	defer unlockOther()
	release, err := p.RLock(t.Context(), poolName)
	require.NoError(t, err)
	p.Forget()
	done := make(chan error)
	go func() {
		_, err := p.Rename(t.Context(), poolName+"/a", poolName+"/moved")
		done <- err
	}()
	assert.Never(t, func() bool { return len(h.Calls("zfs rename")) > 0 }, 200*time.Millisecond, 10*time.Millisecond)
	release()
	require.NoError(t, <-done)
	assert.Equal(t, "/ab /moved /moved/child", names(t, p))
}

func TestRefreshDoesNotBringBackAForgottenPool(t *testing.T) {
	h, p := loaded(t)
	afterNextCommand(h, func() {
		h.ByHand("zpool export POOL", "zpool create POOL "+fakenode.Mirror("D2", "D3"))
		p.Forget()
	})
	require.NoError(t, p.Resync(t.Context()))
	assert.Empty(t, names(t, p))
}

func TestFailedReadIsNotAbsence(t *testing.T) {
	h, p := loaded(t)
	h.Fail("zfs get", fakenode.Refusal("internal error: Invalid argument"))
	_, err := p.Read(t.Context(), poolName+"/a")
	require.Error(t, err)
	require.Error(t, p.Resync(t.Context()))
	assert.Equal(t, "/a /a/child /ab", names(t, p))
}

func TestPoolThatGoesAwayIsNotAnEmptyPool(t *testing.T) {
	for want, leave := range map[error]func(*fakenode.Host){
		zfs.ErrNotImported: func(h *fakenode.Host) { h.ByHand("zpool export POOL") },
		zfs.ErrSuspended:   func(h *fakenode.Host) { h.SetState(poolName, "SUSPENDED") },
	} {
		h, p := loaded(t)
		h.Intercept(func(string, func() error) error {
			leave(h)
			return fakenode.Refusal("cannot open 'a': dataset does not exist")
		})
		_, err := p.Read(t.Context(), poolName+"/a")
		require.ErrorIs(t, err, want)

		h.ForgetCalls()
		_, err = p.Get(t.Context(), poolName+"/a")
		require.ErrorIs(t, err, want)
		require.ErrorIs(t, p.Resync(t.Context()), want)
		assert.Empty(t, h.Calls(""))
		assert.False(t, p.IsKnown())
	}
}

func TestReloadNoticesAnotherDataset(t *testing.T) {
	for _, byHand := range [][]string{
		{"zfs destroy POOL/ab"},
		{"zfs destroy POOL/ab", "zfs create POOL/ab"},
		{"zfs set " + zfs.MarkObject + "=Dataset/other POOL/ab"},
	} {
		h, p := loaded(t)
		d, err := p.Get(t.Context(), poolName+"/ab")
		require.NoError(t, err)
		h.ByHand(byHand...)
		_, err = p.Reload(t.Context(), d)
		assert.ErrorIs(t, err, zfs.ErrChanging, byHand)
	}
}
