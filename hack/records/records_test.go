package records

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckFindsWhatIsChangedMisplacedOrCutOff(t *testing.T) {
	s := In(t.TempDir(), t.TempDir())
	for range 6 {
		require.NoError(t, s.Append(0))
	}
	report, err := s.Check()
	require.NoError(t, err)
	assert.Equal(t, Report{File: s.File, Acknowledged: 6}, report)

	require.NoError(t, syncAt(s.File, 0, []byte{^s.record(1)[9]}, Size+9, 0))
	require.NoError(t, syncAt(s.File, 0, s.record(2), 3*Size, 0))
	require.NoError(t, os.Truncate(s.File, 5*Size))
	report, err = s.Check()
	require.NoError(t, err)
	assert.Equal(t, []int64{1, 3, 5}, report.Lost)
}

func TestAFailedWriteIsNotAcknowledged(t *testing.T) {
	s := In("/nowhere", t.TempDir())
	require.Error(t, s.Append(0))
	count, err := s.Acknowledged()
	require.NoError(t, err)
	assert.Zero(t, count)
}
