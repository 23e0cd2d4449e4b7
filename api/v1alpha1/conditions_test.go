package v1alpha1_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func TestProblemReasonGoesByUrgency(t *testing.T) {
	var status v1alpha1.CommonStatus
	assert.Empty(t, status.ProblemReason())

	status.Conditions = []metav1.Condition{
		{Type: v1alpha1.Healthy, Status: metav1.ConditionTrue, Reason: "OfHealthy"},
		{Type: v1alpha1.Ready, Status: metav1.ConditionTrue, Reason: "OfReady"},
	}
	assert.Empty(t, status.ProblemReason())

	status.Conditions[0].Status = metav1.ConditionFalse
	assert.EqualValues(t, "OfHealthy", status.ProblemReason())

	status.Conditions[1].Status = metav1.ConditionUnknown
	assert.EqualValues(t, "OfReady", status.ProblemReason())

	status.Conditions = append(status.Conditions, metav1.Condition{Type: v1alpha1.Stalled, Status: metav1.ConditionTrue, Reason: "OfStalled"})
	assert.EqualValues(t, "OfStalled", status.ProblemReason())
}
