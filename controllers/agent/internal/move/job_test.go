package move

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/transfer"
)

func TestAPeerThatIsAwayIsAskedAgainSoonerThanOneThatFails(t *testing.T) {
	away := fmt.Errorf("send: %w", &transfer.Failure{Reason: v1alpha1.ReasonUnreachable})
	assert.Equal(t, 250*time.Millisecond, (&task{err: away}).backoff(0))
	assert.Equal(t, 3*time.Second, (&task{err: away}).backoff(1000))
	assert.Equal(t, 30*time.Second, (&task{err: away, purpose: fetching}).backoff(1000), "a bucket")
	assert.Equal(t, 30*time.Second, (&task{err: errors.New("out of space")}).backoff(1000))
}
