package base

import (
	"errors"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/node/trash"
)

// ClockJumped reports whether the pruning of a pool's snapshots is to wait. After a jump of the clock they are
// held for as long as the pool's trash is, so that a clock which is put right again has cost nothing.
func (a *Agent) ClockJumped(pool *v1alpha1.ZPool) bool {
	record, recordErr := a.Node.PoolRecords.Get(pool.Name)
	now, err := trash.ReadClock()
	if err := errors.Join(recordErr, err); err != nil || record == nil {
		return err != nil
	}
	// The pool's own pass may not have seen the jump yet.
	hold := record.TrashHold.Advance(now, pool.Retention())
	return hold.Jumped && now.Now.Before(hold.Until(pool.Retention()))
}
