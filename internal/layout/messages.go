package layout

import (
	"fmt"
	"strings"

	"github.com/zfs-operator/zfs-operator/internal/disks"
)

// These keep a message about 90 disks short enough to read.
const (
	mostListed    = 4
	longestReason = 160
)

// few joins the first items, and counts the rest.
func few(items []string, separator string) string {
	if len(items) <= mostListed {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:mostListed], separator), separator, len(items)-mostListed)
}

// joinFew is errors.Join for a message of one short line.
func joinFew(errs []error) error {
	if len(errs) == 0 {
		return nil
	}
	joined := errs[0]
	for _, err := range errs[1:min(len(errs), mostListed)] {
		joined = fmt.Errorf("%w; %w", joined, err)
	}
	if len(errs) > mostListed {
		return fmt.Errorf("%w; and %d more", joined, len(errs)-mostListed)
	}
	return joined
}

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// decimal writes a size as disks are sold, and as minSize would have to say it.
func decimal(bytes int64) string {
	if bytes >= 1e12 {
		return fmt.Sprintf("%.4gT", float64(bytes)/1e12)
	}
	return fmt.Sprintf("%.4gG", float64(bytes)/1e9)
}

// whyNot says why a device is not Blank.
func whyNot(name string, dev *disks.Device) string {
	if dev.State == disks.Unreadable {
		return fmt.Sprintf("%s is unreadable (%s)", name, clip(dev.Reason, longestReason))
	}
	return name + " " + clip(dev.Reason, longestReason)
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

func partWords(part disks.Part) string {
	if part.Slice.Number == 0 {
		return part.Device.Name
	}
	return fmt.Sprintf("a new partition of %s on %s", decimal(part.Size()), part.Device.Name)
}

func survives(s Shape) string {
	if s.redundancy() == 0 {
		return "has no redundancy"
	}
	return "survives the loss of " + counted(s.redundancy(), "disk")
}
