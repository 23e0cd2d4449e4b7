package capacity

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSizesHaveThreeDigits(t *testing.T) {
	assert.Equal(t, []string{"0", "3.64Ti", "4TB", "268MB"}, []string{Format(0), Format(4000787030016), FormatDecimal(4000787030016), FormatDecimal(256 << 20)})
}
