package cli

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/words"
)

// advice is one thing to do, with the commands to paste.
type advice struct {
	Text     string   `json:"text"`
	Commands []string `json:"commands,omitempty"`
}

func advise(text string, commands ...string) advice { return advice{text, commands} }

// adviseOn says what to do next about a pool, the most urgent first.
func adviseOn(pool *v1alpha1.ZPool, node *v1alpha1.ZNode) (next []advice) {
	status, ready := &pool.Status, conditionOf(pool, v1alpha1.Ready)
	switch reason := v1alpha1.Reason(ready.Reason); {
	case ready.Status == "":
		return []advice{advise("The operator has not looked at this pool yet.", commandLine("doctor"))}
	case isStale(pool):
		return []advice{advise("The above is what was last seen: "+ready.Message, commandLine("doctor"))}
	case reason == v1alpha1.ReasonPoolSuspended:
		// Its disks are to be reconnected, and not replaced.
		return []advice{advise(ready.Message, commandLine("disks", pool.Spec.NodeName), createTask(pool, "Clear", ""))}
	case reason == v1alpha1.ReasonDisksUnavailable:
		next = append(next, advise(ready.Message, commandLine("disks", pool.Spec.NodeName)))
	case reason != v1alpha1.ReasonPlanWaiting && ready.Message != "":
		next = append(next, advise(ready.Message))
	}
	if isReady(pool) {
		next = append(next, adviseOnHealth(pool, node)...)
	}
	if plan := status.Plan; plan != nil && plan.ID != "" {
		next = append(next, advise(fmt.Sprintf("A plan of %s waits for approval.", words.Count(len(plan.Steps), "step")),
			commandLine("approve", "zpool/"+pool.Name)))
	}
	return next
}

func adviseOnHealth(pool *v1alpha1.ZPool, node *v1alpha1.ZNode) (next []advice) {
	scan := pool.Status.Scan
	if scan.State == "Running" && (scan.Kind == "Resilver" || scan.Kind == "Rebuild") {
		next = append(next, advise("A resilver is running: pull no working disk until it has ended. A disk that it replaces then leaves the pool."))
	}
	if count := pool.Status.Damage.Count; count > 0 {
		next = append(next, advise(fmt.Sprintf("Restore or delete the %s, and the snapshots with them. Then scrub.", words.Count(int(count), "damaged file")),
			commandLine("scrub", pool.Name)))
	}
	for _, m := range membersOf(pool) {
		next = append(next, adviseOnMember(pool, m, diskOf(node, m.ID))...)
	}
	if healthy := conditionOf(pool, v1alpha1.Healthy); len(next) == 0 && healthy.Status == metav1.ConditionFalse {
		next = append(next, advise(healthy.Message))
	}
	if scan.State == "Paused" {
		next = append(next, advise("The scrub is paused, and holds up the scheduled ones.", commandLine("scrub", pool.Name)))
	}
	return next
}

func adviseOnMember(pool *v1alpha1.ZPool, m member, disk *v1alpha1.Disk) []advice {
	locate := commandLine("locate", cmp.Or(m.Serial, m.ID), "--node", pool.Spec.NodeName)
	replace := commandLine("replace", pool.Name, m.uniqueName(pool))
	var text string
	commands := []string{locate, replace}
	switch {
	case m.State == "OFFLINE":
		text, commands = "is OFFLINE. Bring it back, or replace it.", []string{createTask(pool, "Online", m.GUID), replace}
	case !isWorking(m.State) && m.Bay != "" && pool.AutoReplaces():
		text = "is " + m.State + ". A blank disk in its bay replaces it by itself; for one elsewhere, run replace."
	case !isWorking(m.State):
		text = "is " + m.State + ". Reconnect it, or add a blank disk and replace it."
	case verdictOf(disk) == v1alpha1.SMARTFailing:
		text = "is about to fail (" + disk.SMART.Reason + "). Add a blank disk, and replace it before you pull it."
	case m.Errors != v1alpha1.ErrorCounts{}:
		text = "has errors. Check its cable, scrub, and clear the counts. Replace it if they come back."
		commands = []string{locate, commandLine("scrub", pool.Name), createTask(pool, "Clear", m.GUID)}
	case verdictOf(disk) == v1alpha1.SMARTWorn:
		text, commands = "is worn ("+disk.SMART.Reason+"). Have a replacement at hand.", nil
	default:
		return nil
	}
	return []advice{advise("Disk "+m.label()+" "+text, commands...)}
}

// createTask is the command for an action that the plugin has none for. Neither a name nor a GUID can hold a quote.
func createTask(pool *v1alpha1.ZPool, action, guid string) string {
	spec := fmt.Sprintf(`"action":%q,"pool":%q`, action, pool.Name)
	if guid != "" {
		spec += fmt.Sprintf(`,"disk":%q`, guid)
	}
	return fmt.Sprintf(`echo '{"apiVersion":"%s","kind":"ZTask","metadata":{"generateName":"%s-"},"spec":{%s}}' | kubectl create -f -`,
		v1alpha1.GroupVersion, v1alpha1.Action(action).Normal(), spec)
}
