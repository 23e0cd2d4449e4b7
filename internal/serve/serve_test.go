package serve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRefusalSurvivesWrapping(t *testing.T) {
	var refusal *Refusal
	require.ErrorAs(t, fmt.Errorf("share: %w", Refuse(Conflict, "%s is taken", "/tank")), &refusal)
	assert.Equal(t, &Refusal{Conflict, "/tank is taken"}, refusal)
}

func TestCheckOwner(t *testing.T) {
	for _, owner := range []string{"media", "ZVolExport/" + strings.Repeat("a", 253)} {
		assert.NoError(t, CheckOwner(owner))
	}
	for _, owner := range []string{"", "a b", "a\n", "é", strings.Repeat("a", 281)} {
		assert.Error(t, CheckOwner(owner), "%q", owner)
	}
}

func TestRecordKeysAreDistinctFileNames(t *testing.T) {
	assert.NotContains(t, RecordKey("../../etc/passwd"), "/")
	assert.NotEqual(t, RecordKey("a/b"), RecordKey("a%2Fb"))
}
