//go:build e2e

package framework

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// AgentMetrics returns what the server's agent answers to a scrape.
func AgentMetrics(t testing.TB) string {
	t.Helper()
	return Server.Sh(t, `printf 'GET /metrics HTTP/1.0\r\n\r\n' | bash -c 'exec 3<>/dev/tcp/%s/9733; cat >&3; cat <&3'`, Server.VM().IP())
}

// Samples returns one metric's values by their labels, as those are written.
func Samples(t testing.TB, metrics, name string) map[string]float64 {
	t.Helper()
	values := map[string]float64{}
	for line := range strings.Lines(metrics) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), name+"{"); ok {
			labels, number, _ := strings.Cut(rest, "} ")
			value, err := strconv.ParseFloat(number, 64)
			require.NoError(t, err)
			values[labels] = value
		}
	}
	return values
}

// StatusWrites returns how often a status of our API has been written. It asks the API server's metrics,
// because a write that changes nothing leaves no other trace.
func StatusWrites(t *testing.T) (total int) {
	t.Helper()
	for labels, count := range Samples(t, Kubectl(t, "get", "--raw=/metrics"), "apiserver_request_total") {
		if !strings.Contains(labels, `verb="GET"`) && HasAll(labels, `group="zfs-operator.io"`, `subresource="status"`) {
			total += int(count)
		}
	}
	return total
}
