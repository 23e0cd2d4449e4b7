package cli

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	digitsOrNot = regexp.MustCompile(`\d+|\D+`)
	notInLabel  = regexp.MustCompile(`[^a-z0-9]+`)
	plainWord   = regexp.MustCompile(`^[-\w./:=@,+]+$`)
)

// compareNames puts e0s2 before e0s10.
func compareNames(a, b string) int {
	left, right := digitsOrNot.FindAllString(a, -1), digitsOrNot.FindAllString(b, -1)
	for i := range min(len(left), len(right)) {
		x, errX := strconv.ParseUint(left[i], 10, 64)
		y, errY := strconv.ParseUint(right[i], 10, 64)
		if errX == nil && errY == nil && x != y {
			return cmp.Compare(x, y)
		} else if left[i] != right[i] {
			return cmp.Compare(left[i], right[i])
		}
	}
	return cmp.Compare(len(left), len(right))
}

func isObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// objectName makes the name of an object out of any text, with room for a suffix.
func objectName(text string) string {
	const longest = 240
	name := notInLabel.ReplaceAllString(strings.ToLower(text), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), longest)], "-"), "unnamed")
}

// commandLine spells a command of this plugin so that it can be pasted into a shell.
func commandLine(args ...string) string {
	line := "kubectl zfs"
	for _, arg := range args {
		if !plainWord.MatchString(arg) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		line += " " + arg
	}
	return line
}
