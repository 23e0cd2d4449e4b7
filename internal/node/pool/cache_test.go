package zfs_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/internal/testutil/fakenode"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const pool = fakenode.Pool

// loaded returns a Catalog that has read the datasets a, a/child and ab.
func loaded(t *testing.T) (*fakenode.Host, *zfs.Catalog) {
	h := fakenode.New(t)
	h.ByHand("zpool create POOL "+fakenode.Mirror("D0", "D1"), "zfs create POOL/a", "zfs create POOL/a/child", "zfs create POOL/ab")
	catalog := h.Start().Catalog
	require.Equal(t, "/a /a/child /ab", names(t, catalog))
	return h, catalog
}

func names(t *testing.T, catalog *zfs.Catalog) string {
	all, err := catalog.List(t.Context(), pool)
	require.NoError(t, err)
	var names []string
	for _, d := range all[1:] {
		names = append(names, strings.TrimPrefix(d.Name, pool))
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

func TestCatalogReadsAPoolOnceForAllCallers(t *testing.T) {
	h, catalog := loaded(t)
	catalog.Forget(pool)
	h.ForgetCalls()
	const callers = 8
	errs := make(chan error)
	for range callers {
		go func() {
			_, err := catalog.Get(t.Context(), pool+"/a")
			errs <- err
		}()
	}
	for range callers {
		require.NoError(t, <-errs)
	}
	assert.Len(t, h.Calls(""), 1)
}

func TestSlowRefreshDoesNotUndoNewerKnowledge(t *testing.T) {
	h, catalog := loaded(t)
	afterNextCommand(h, func() {
		h.ByHand("zfs create POOL/new")
		_, err := catalog.Rename(t.Context(), pool+"/a", pool+"/moved")
		require.NoError(t, err)
		assert.Equal(t, "/ab /moved /moved/child", names(t, catalog))
		h.ByHand("zfs destroy POOL/ab")
		for _, name := range []string{"/new", "/ab"} {
			_, err := catalog.Reread(t.Context(), pool+name)
			require.NoError(t, err)
		}
	})
	require.NoError(t, catalog.Refresh(t.Context(), pool))
	assert.Equal(t, "/moved /moved/child /new", names(t, catalog))
}

func TestRenameKeepsWhatARefreshSawUnderNeitherName(t *testing.T) {
	h, catalog := loaded(t)
	afterNextCommand(h, func() {
		h.ByHand("zfs destroy POOL/moved/child", "zfs destroy POOL/moved")
		require.NoError(t, catalog.Refresh(t.Context(), pool))
		h.ByHand("zfs create POOL/moved", "zfs create POOL/moved/child")
	})
	_, err := catalog.Rename(t.Context(), pool+"/a", pool+"/moved")
	require.NoError(t, err)
	assert.Equal(t, "/ab /moved /moved/child", names(t, catalog))
}

func TestRenameWaitsWhileItsPoolsNamesAreKept(t *testing.T) {
	h, catalog := loaded(t)
	defer catalog.KeepNames("other")()
	release := catalog.KeepNames(pool)
	catalog.Forget(pool)
	done := make(chan error)
	go func() {
		_, err := catalog.Rename(t.Context(), pool+"/a", pool+"/moved")
		done <- err
	}()
	assert.Never(t, func() bool { return len(h.Calls("zfs rename")) > 0 }, 200*time.Millisecond, 10*time.Millisecond)
	release()
	require.NoError(t, <-done)
	assert.Equal(t, "/ab /moved /moved/child", names(t, catalog))
}

func TestRefreshDoesNotBringBackAForgottenPool(t *testing.T) {
	h, catalog := loaded(t)
	afterNextCommand(h, func() {
		h.ByHand("zpool export POOL", "zpool create POOL "+fakenode.Mirror("D2", "D3"))
		catalog.Forget(pool)
	})
	require.NoError(t, catalog.Refresh(t.Context(), pool))
	assert.Empty(t, names(t, catalog))
}

func TestFailedReadIsNotAbsence(t *testing.T) {
	h, catalog := loaded(t)
	h.Fail("zfs get", fakenode.Refusal("internal error: Invalid argument"))
	_, err := catalog.Reread(t.Context(), pool+"/a")
	require.Error(t, err)
	require.Error(t, catalog.Refresh(t.Context(), pool))
	assert.Equal(t, "/a /a/child /ab", names(t, catalog))
}

func TestPoolThatGoesAwayIsNotAnEmptyPool(t *testing.T) {
	for want, leave := range map[error]func(*fakenode.Host){
		zfs.ErrNotImported: func(h *fakenode.Host) { h.ByHand("zpool export POOL") },
		zfs.ErrSuspended:   func(h *fakenode.Host) { h.SetState(pool, "SUSPENDED") },
	} {
		h, catalog := loaded(t)
		h.Intercept(func(string, func() error) error {
			leave(h)
			return fakenode.Refusal("cannot open 'a': dataset does not exist")
		})
		_, err := catalog.Reread(t.Context(), pool+"/a")
		require.ErrorIs(t, err, want)

		h.ForgetCalls()
		_, err = catalog.Get(t.Context(), pool+"/a")
		require.ErrorIs(t, err, want)
		require.ErrorIs(t, catalog.Refresh(t.Context(), pool), want)
		assert.Empty(t, h.Calls(""))
		assert.Empty(t, catalog.Pools())
	}
}

func TestAgainNoticesAnotherDataset(t *testing.T) {
	for _, byHand := range [][]string{
		{"zfs destroy POOL/ab"},
		{"zfs destroy POOL/ab", "zfs create POOL/ab"},
		{"zfs set " + zfs.MarkObject + "=Dataset/other POOL/ab"},
	} {
		h, catalog := loaded(t)
		d, err := catalog.Get(t.Context(), pool+"/ab")
		require.NoError(t, err)
		h.ByHand(byHand...)
		_, err = catalog.Again(t.Context(), d)
		assert.ErrorIs(t, err, zfs.ErrChanging, byHand)
	}
}
