package layout

import (
	"fmt"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/disks"
	"github.com/zfs-operator/zfs-operator/internal/words"
)

// These keep a message about 90 disks short enough to read.
const (
	maxListed       = 4
	maxReasonLength = 160
)

func joinFirst(items []string, separator string) string {
	return words.JoinFirst(items, separator, maxListed)
}

// joinFirstErrors is errors.Join for a message of one short line.
func joinFirstErrors(errs []error) error {
	if len(errs) == 0 {
		return nil
	}
	joined := errs[0]
	for _, err := range errs[1:min(len(errs), maxListed)] {
		joined = fmt.Errorf("%w; %w", joined, err)
	}
	if len(errs) > maxListed {
		return fmt.Errorf("%w; and %d more", joined, len(errs)-maxListed)
	}
	return joined
}

func truncate(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

// decimalSize writes a size as disks are sold, and as minSize would have to say it.
func decimalSize(bytes int64) string {
	if bytes >= 1e12 {
		return fmt.Sprintf("%.4gT", float64(bytes)/1e12)
	}
	return fmt.Sprintf("%.4gG", float64(bytes)/1e9)
}

// whyNotBlank says why a device is not Blank.
func whyNotBlank(name string, dev *disks.Device) string {
	if dev.State == disks.Unreadable {
		return fmt.Sprintf("%s is unreadable (%s)", name, truncate(dev.Reason, maxReasonLength))
	}
	return name + " " + truncate(dev.Reason, maxReasonLength)
}

func remedy(state disks.State) string {
	switch state {
	case disks.InUse:
		return "name a blank device, or erase this one with a ZTask of action Wipe if nothing on it is needed"
	case disks.Unreadable:
		return "check its cable, or name another device"
	default:
		return "name another device"
	}
}

func describePart(part disks.Part) string {
	if part.Slice.Number == 0 {
		return part.Device.Name
	}
	return fmt.Sprintf("a new partition of %s on %s", decimalSize(part.Size()), part.Device.Name)
}

func describeRedundancy(s Shape) string {
	if s.redundancy() == 0 {
		return "has no redundancy"
	}
	return "survives the loss of " + words.Count(s.redundancy(), "disk")
}
