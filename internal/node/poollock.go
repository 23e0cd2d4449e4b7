package node

import "sync"

// LockPool keeps apart the passes and tasks that change one pool's vdevs, its import or its PoolRecord.
// It takes the name of the ZPool object.
func (n *Node) LockPool(name string) (unlock func()) {
	entry, _ := n.poolLocks.LoadOrStore(name, &sync.Mutex{})
	lock := entry.(*sync.Mutex)
	lock.Lock()
	return lock.Unlock
}
