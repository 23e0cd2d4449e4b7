// Package gitops judges our objects as Argo CD and Flux do, for the tests here and for those in the lab.
package gitops

import (
	"fmt"
	"os"
	"testing"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	lua "github.com/yuin/gopher-lua"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/zfs-operator/zfs-operator/internal/testutil/testenv"
)

// Verdict is what Argo CD and kstatus make of an object.
type Verdict struct {
	Argo    string
	Kstatus status.Status
}

// State is one that the lab drives objects into. A recording is named KIND.STATE.yaml.
type State string

// The states.
const (
	New        State = "new"
	Waiting    State = "waiting"
	Ready      State = "ready"
	Paused     State = "paused"
	Degraded   State = "degraded"
	Stalled    State = "stalled"
	Planned    State = "plan-waiting"
	Unapproved State = "stalled-on-plan"
	Succeeded  State = "succeeded"
	Failed     State = "failed"
)

// Verdicts has the right one for each state.
var Verdicts = map[State]Verdict{
	New:        {"Progressing", status.InProgressStatus},
	Waiting:    {"Progressing", status.InProgressStatus},
	Ready:      {"Healthy", status.CurrentStatus},
	Paused:     {"Suspended", status.CurrentStatus},
	Degraded:   {"Degraded", status.CurrentStatus},
	Stalled:    {"Degraded", status.FailedStatus},
	Planned:    {"Healthy", status.CurrentStatus},
	Unapproved: {"Healthy", status.FailedStatus},
	Succeeded:  {"Healthy", status.CurrentStatus},
	Failed:     {"Degraded", status.FailedStatus},
}

// Check asserts that the object gets the verdict of the state.
func Check(t *testing.T, obj *unstructured.Unstructured, state State) {
	t.Helper()
	require.Contains(t, Verdicts, state)
	got, message := Judge(t, obj)
	assert.Equal(t, Verdicts[state], got, "%s %s, which is %s: %s", obj.GetKind(), obj.GetName(), state, message)
}

// Judge also returns the message that Argo CD would show.
func Judge(t *testing.T, obj *unstructured.Unstructured) (Verdict, string) {
	t.Helper()
	result, err := status.Compute(obj)
	require.NoError(t, err)
	script, err := os.ReadFile(testenv.Path(t, "config", "argocd", "health.lua"))
	require.NoError(t, err)

	// No more libraries than Argo CD gives a script from its ConfigMap.
	vm := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer vm.Close()
	lua.OpenBase(vm)
	lua.OpenTable(vm)
	vm.SetGlobal("obj", toLua(vm, obj.Object))
	require.NoError(t, vm.DoString(string(script)))
	health := vm.Get(-1)
	return Verdict{vm.GetField(health, "status").String(), result.Status}, vm.GetField(health, "message").String()
}

func toLua(vm *lua.LState, value any) lua.LValue {
	switch value := value.(type) {
	case nil:
		return lua.LNil
	case bool:
		return lua.LBool(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	case []any:
		table := vm.NewTable()
		for _, item := range value {
			table.Append(toLua(vm, item))
		}
		return table
	case map[string]any:
		table := vm.NewTable()
		for key, item := range value {
			table.RawSetString(key, toLua(vm, item))
		}
		return table
	}
	return lua.LString(fmt.Sprint(value))
}
