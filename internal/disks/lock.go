package disks

import "context"

// BetweenClaims runs read while no Claim is at work. A disk with an open partition
// cannot have its partition table read anew, which makes zpool create fail.
func (s *Scanner) BetweenClaims(ctx context.Context, read func() error) error {
	if err := s.diskLock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.diskLock.Release(1)
	return read()
}
