package outcome

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestSummaryIsTheMostUrgentReason(t *testing.T) {
	pool := &v1alpha1.ZPool{ObjectMeta: metav1.ObjectMeta{Generation: 7, Annotations: map[string]string{v1alpha1.PausedAnnotation: ""}}}
	for _, c := range []struct {
		condition string
		status    metav1.ConditionStatus
		reason    v1alpha1.Reason
	}{
		{v1alpha1.Ready, metav1.ConditionTrue, v1alpha1.ReasonPaused},
		{v1alpha1.Healthy, metav1.ConditionFalse, v1alpha1.ReasonDegraded},
		{v1alpha1.Ready, metav1.ConditionUnknown, v1alpha1.ReasonFailed},
		{v1alpha1.Stalled, metav1.ConditionTrue, v1alpha1.ReasonConflict},
	} {
		Set(pool, c.condition, c.status, c.reason, "")
		assert.Equal(t, c.reason, pool.Status.Summary)
	}
	Remove(pool, v1alpha1.Stalled)
	assert.Equal(t, v1alpha1.ReasonFailed, pool.Status.Summary)
	assert.EqualValues(t, 7, pool.Status.ObservedGeneration)
}

func TestLongMessageIsCutBetweenCharacters(t *testing.T) {
	pool := &v1alpha1.ZPool{}
	Set(pool, v1alpha1.Ready, metav1.ConditionFalse, v1alpha1.ReasonFailed, strings.Repeat("é", maxMessage))
	message := Get(pool, v1alpha1.Ready).Message
	assert.LessOrEqual(t, len(message), maxMessage)
	assert.True(t, utf8.ValidString(message))
}
