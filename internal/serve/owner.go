package serve

import (
	"net/url"
	"regexp"
)

// The longest is a kind and an object's name.
var ownerPattern = regexp.MustCompile(`^[!-~]{1,280}$`)

// CheckOwner refuses an owner's name that cannot be kept as one word.
func CheckOwner(owner string) error {
	if !ownerPattern.MatchString(owner) {
		return Refuse(Invalid, "%q cannot name an owner: use 1 to 280 ASCII characters without spaces", owner)
	}
	return nil
}

// RecordKey is the key of an owner's record in a host.Store. It never leads out of the store's directory.
func RecordKey(owner string) string { return url.PathEscape(owner) }
