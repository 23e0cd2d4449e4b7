//go:build e2e

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestVolumeUsageAndConditionReachTheKubelet(t *testing.T) {
	NeedCSI(t)
	// The lab's kubelets ask only seldom, and none asks for the condition without the feature gate.
	// Without capacity isolation they report no statistics at all.
	t.Cleanup(func() { NeedCSI(t) })
	Client.ReconfigureKubelet(t, `/^localStorageCapacityIsolation:/d`, `s/^\(volumeStatsAggPeriod:\).*/\1 5s/`, `$a featureGates: {CSIVolumeHealth: true}`)

	claims := SharedPool(t).NewClaims(t, v1alpha1.ISCSI, v1alpha1.NFS, v1alpha1.NVMeTCP)
	user := StartPod(t, Client, claims...)
	user.Each(t, "dd if=/dev/urandom of=$v/big bs=1M count=8 iflag=fullblock conv=fsync status=none; echo written")
	awaitVolumeMetric(t, "used_bytes", 8<<20, 10<<20, claims...)
	awaitVolumeMetric(t, "capacity_bytes", 48<<20, 64<<20, claims...)
	awaitVolumeMetric(t, "health_status_abnormal", 0, 0, claims...)

	restore := Client.Blackhole(t, 3260)
	awaitVolumeMetric(t, "health_status_abnormal", 1, 1, claims[0])
	awaitVolumeMetric(t, "health_status_abnormal", 0, 0, claims[1:]...)
	restore()
	awaitVolumeMetric(t, "health_status_abnormal", 0, 0, claims[0])
}

// awaitVolumeMetric waits until the client's kubelet has a value within the bounds for each claim.
func awaitVolumeMetric(t *testing.T, metric string, least, most float64, claims ...Claim) {
	t.Helper()
	AwaitVolumes(t, fmt.Sprintf("%s to be from %.0f to %.0f", metric, least, most), func() error {
		metrics, err := TryKubectl("", "get", "--raw=/api/v1/nodes/"+string(Client)+"/proxy/metrics")
		if err != nil {
			return err
		}
		for _, c := range claims {
			_, rest, _ := strings.Cut(metrics, fmt.Sprintf("kubelet_volume_stats_%s{namespace=%q,persistentvolumeclaim=%q} ", metric, Tenant, c.Name))
			text, _, _ := strings.Cut(rest, "\n")
			if value, err := strconv.ParseFloat(text, 64); err != nil || value < least || value > most {
				return fmt.Errorf("it is %q for %s", text, c)
			}
		}
		return nil
	})
}
