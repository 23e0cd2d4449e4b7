package health

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/disks/smart"
)

func at(cron string) *v1alpha1.Schedule {
	return &v1alpha1.Schedule{Schedule: v1alpha1.StringValue(cron)}
}

func TestSelfTestsFallDue(t *testing.T) {
	s, err := Parse(v1alpha1.SMARTSettings{ShortTest: at("5 0 * * *"), LongTest: at("0 3 1 * *")})
	require.NoError(t, err)
	start := time.Date(2026, 12, 26, 0, 0, 0, 0, time.UTC)
	e := s.StartSchedules(smart.Entry{Asked: start}, start)
	assert.Equal(t, start.Add(5*time.Minute), s.NextReading(e, start), "a test that is due brings the reading forward")

	e.Asked = start.Add(6 * time.Minute)
	test, due := s.NextTest(e, e.Asked)
	assert.True(t, test == smart.Short && due.Before(e.Asked), "it stays due for a disk that was asleep")
	assert.Equal(t, e.Asked.Add(defaultInterval), s.NextReading(e, e.Asked))
	test, _ = s.NextTest(e, start.AddDate(0, 1, 0))
	assert.Equal(t, smart.Long, test)

	s, err = Parse(v1alpha1.SMARTSettings{ShortTest: at("off"), LongTest: at("sundays")})
	assert.ErrorContains(t, err, "spec.smart.longTest.schedule")
	assert.Empty(t, s.StartSchedules(e, start).Tested)
}
