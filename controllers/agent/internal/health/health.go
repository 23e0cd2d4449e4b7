// Package health has what the reconcilers share about SMART: a ZNode's settings, and the words for what a disk reports.
package health

import (
	"cmp"
	"slices"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/disks/smart"
)

// Describe gives what a ZNode's status holds of an entry, or nil if the disk has not been asked.
func Describe(e smart.Entry) *v1alpha1.DiskHealth {
	if e.Verdict == "" {
		return nil
	}
	return &v1alpha1.DiskHealth{
		Verdict: v1alpha1.SMARTVerdict(e.Verdict), Reason: e.Reason, Reallocated: e.Reallocated, Pending: e.Pending, Wear: e.Wear, SelfTest: e.SelfTest,
	}
}

// Warnings has a sentence for each of the entries that has one of these verdicts.
func Warnings(entries []smart.Entry, verdicts ...smart.Verdict) (sentences []string) {
	for _, e := range entries {
		if slices.Contains(verdicts, e.Verdict) {
			sentences = append(sentences, v1alpha1.DiskLabel(cmp.Or(e.Disk.Serial, e.Disk.ID), e.Disk.Bay)+" "+e.Reason)
		}
	}
	return sentences
}
