package inspection

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPagesAreBounded(t *testing.T) {
	same := func(s string) string { return s }
	many := make([]string, pageItems+1)
	many[pageItems-1] = "last"
	page, next := paged(many, same, same)
	assert.Len(t, page, pageItems)
	assert.Equal(t, "last", next)

	large := strings.Repeat("a", pageBytes)
	page, next = paged([]string{large, "b"}, same, same)
	assert.True(t, len(page) == 1 && next == large)
	_, next = paged([]string{"b", large}, same, same)
	assert.Empty(t, next)
}
