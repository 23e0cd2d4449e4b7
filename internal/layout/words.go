package layout

import (
	"fmt"
	"strings"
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
