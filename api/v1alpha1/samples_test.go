package v1alpha1_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

// These samples are too slow to bring up in CI.
func TestLargeSamplesAreAccepted(t *testing.T) {
	for _, sample := range []string{"petabyte", "hpc-bricks", "home-71tib", "esxi-nas", "replication"} {
		data, err := os.ReadFile(testenv.Path(t, "config", "samples", sample+".yaml"))
		require.NoError(t, err)
		for document := range strings.SplitSeq(string(data), "\n---\n") {
			var obj unstructured.Unstructured
			require.NoError(t, yaml.Unmarshal([]byte(document), &obj))
			assert.NoError(t, testenv.Shared(t).Client.Create(t.Context(), &obj, client.DryRunAll, client.FieldValidation("Strict")), sample)
		}
	}
}
