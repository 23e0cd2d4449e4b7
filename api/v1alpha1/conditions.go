package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ProblemReason returns the reason of the condition that most needs attention, or "" if none does:
// that of Stalled, or else that of the first of Ready and Healthy that is not True.
func (s *CommonStatus) ProblemReason() Reason {
	for _, condition := range []string{Stalled, Ready, Healthy} {
		if c := meta.FindStatusCondition(s.Conditions, condition); c != nil && (condition == Stalled || c.Status != metav1.ConditionTrue) {
			return Reason(c.Reason)
		}
	}
	return ""
}
