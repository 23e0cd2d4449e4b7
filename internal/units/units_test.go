package units

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSizesHaveThreeDigits(t *testing.T) {
	assert.Equal(t, []string{"0", "3.64Ti", "4TB", "268MB"}, []string{Bytes(0), Bytes(4000787030016), DecimalBytes(4000787030016), DecimalBytes(256 << 20)})
}
