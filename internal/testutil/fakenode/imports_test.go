package fakenode

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoBinaryImportsTheFakes(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "../../../cmd/...").Output()
	require.NoError(t, err)
	assert.Contains(t, string(out), "/internal/node\n")
	assert.NotContains(t, string(out), "/internal/testutil/")
}
