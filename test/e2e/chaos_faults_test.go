//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/hack/vmlab"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// fault returns when its cause has been taken away again.
type fault struct {
	name string
	// share is how many of twenty faults are of this kind.
	share   int
	inflict func(*chaos, *testing.T)
}

var (
	agentKilled  = fault{"the agent is killed", 3, func(c *chaos, t *testing.T) { c.kill(t, "agent", "agen[t] --node-name", Server) }}
	clientCutOff = fault{"the client is cut off from the storage", 2, func(c *chaos, t *testing.T) { c.partition(t, Client, "dport 445-8515") }}
)

var faults = []fault{
	agentKilled,
	{"the manager is killed", 2, func(c *chaos, t *testing.T) {
		c.kill(t, "manager", "manage[r] --namespace", Node(AwaitManager(t).Spec.NodeName))
	}},
	{"the node plugins are killed", 2, func(c *chaos, t *testing.T) { c.kill(t, "csi-node", "csi-nod[e] --node-name", Server, Client) }},
	{"the API server is away", 1, (*chaos).stopAPI},
	{"the server is cut off from the API", 1, func(c *chaos, t *testing.T) { c.partition(t, Server, "dport 443") }},
	clientCutOff,
	{"disks are pulled and returned", 2, (*chaos).pullDisks},
	{"a disk is overwritten", 2, (*chaos).corrupt},
	{"the pool is full", 1, (*chaos).fill},
	{"a volume is full", 1, (*chaos).fillVolume},
	{"the client reboots", 1, (*chaos).rebootClient},
	{"the power is cut", 1, (*chaos).cutPower},
	{"the power is cut, and disks change names", 1, (*chaos).renameDisks},
}

// deal draws from shuffled decks, so that every twenty faults have each kind in its share. Only the kinds whose names match take part.
func (c *chaos) deal(t *testing.T, count int, kinds *regexp.Regexp) (dealt []fault) {
	for len(dealt) < count {
		var deck []fault
		for _, f := range faults {
			if kinds.MatchString(f.name) {
				deck = append(deck, slices.Repeat([]fault{f}, f.share)...)
			}
		}
		require.NotEmpty(t, deck, "no fault's name matches %q", kinds)
		c.rand.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		dealt = append(dealt, deck...)
	}
	return dealt[:count]
}

func (c *chaos) pause(least, most time.Duration) {
	time.Sleep(least + time.Duration(c.rand.Int64N(int64(most-least))))
}

// kill strikes somewhere in the work that the latest changes have caused.
// It waits for the restart, since until then the pod is still reported as ready.
func (c *chaos) kill(t *testing.T, container, process string, nodes ...Node) {
	before, err := restartsOf(container)
	require.NoError(t, err)
	c.pause(0, 4*time.Second)
	for _, n := range nodes {
		n.Await(t, "", "pkill -KILL -f %s", Quote(process))
	}
	Eventually(t, "a restart", func() error {
		now, err := restartsOf(container)
		if err == nil && now < before+len(nodes) {
			return fmt.Errorf("%d of %d containers have restarted", now-before, len(nodes))
		}
		return err
	})
}

func restartsOf(container string) (count int, _ error) {
	var pods corev1.PodList
	err := listAll(&pods)
	for _, p := range pods.Items {
		for _, s := range p.Status.ContainerStatuses {
			if p.Namespace == Namespace && s.Name == container {
				count += int(s.RestartCount)
			}
		}
	}
	return count, err
}

func (c *chaos) stopAPI(t *testing.T) {
	c.pause(0, 4*time.Second)
	start := Once(func() { require.NoError(t, Lab.StartControlPlane(context.Background())) })
	t.Cleanup(start)
	require.NoError(t, Lab.StopControlPlane(t.Context()))
	c.pause(5*time.Second, 30*time.Second)
	start()
}

func (c *chaos) partition(t *testing.T, n Node, ports string) {
	restore := n.Drop(t, ports)
	c.pause(10*time.Second, 45*time.Second)
	restore()
}

func (c *chaos) someMembers(count int) []Disk {
	return Mapped(c.rand.Perm(len(c.members))[:count], func(i int) Disk { return c.members[i] })
}

func (c *chaos) pullDisks(t *testing.T) {
	pulled := c.someMembers(1 + c.rand.IntN(2))
	for _, d := range pulled {
		d.Pull(t)
	}
	c.pool.Unhealthy(t, v1alpha1.ReasonDegraded)
	for _, d := range pulled {
		d.Replug(t)
	}
	c.mend(t)
}

// corrupt spares the labels at both ends.
func (c *chaos) corrupt(t *testing.T) {
	Server.Sh(t, "zpool sync %s; blkdiscard --force --zeroout --offset 8MiB --length 960MiB %s-part1", c.pool.Name, c.someMembers(1)[0].Path)
	c.mend(t)
}

// mend does what the status asks of a person once a disk has had errors. Its scrub also restores the redundancy for the next fault.
func (c *chaos) mend(t *testing.T) {
	Server.Await(t, "", "status=$(zpool status %s); echo \"$status\" | grep -E 'REMOVED|UNAVAIL|in progress' || true", c.pool.Name)
	c.pool.Task(t, "Scrub").Succeeds(t)
	awaitZED(t)
	c.pool.Task(t, "Clear").Succeeds(t)
}

// awaitZED waits until ZED has read the events so far. It can be a minute behind, and would degrade a disk for errors already cleared.
func awaitZED(t *testing.T) {
	last := Server.Sh(t, `zpool events -Hv | awk '$1 == "eid" { last = $3 } END { print last }'`)
	require.NotEmpty(t, last)
	Server.Await(t, "1", "echo $(($(od -An -tu8 -N8 /run/zed.state) >= %s))", last)
}

func (c *chaos) fill(t *testing.T) {
	free := Server.Later(t, "zfs destroy %s/filler", c.pool.Name)
	// The writers take space between the two commands.
	Server.Sh(t, `zfs create -u %[1]s/filler
		for slack in 0 131072 1048576 8388608 last; do
			[ $slack != last ]
			zfs set refreservation=$(($(zfs get -Hp -o value available %[1]s) - slack)) %[1]s/filler && break
		done
		dd if=/dev/urandom of=/%[1]s/rest bs=1M count=32 conv=fsync || true`, c.pool.Name)
	c.churn.step(t, c.rand)
	c.pause(15*time.Second, 30*time.Second)
	free()
	Server.Sh(t, "rm -f /%s/rest", c.pool.Name)
}

func (c *chaos) fillVolume(t *testing.T) {
	p := c.pods[c.rand.IntN(len(c.pods))]
	filler := p.Claims[c.rand.IntN(len(p.Claims))].Path() + "/filler"
	out := p.Sh(t, "dd if=/dev/urandom of=%s bs=1M conv=fsync 2>&1 || true", filler)
	require.Regexp(t, "No space left|[Qq]uota exceeded", out)
	c.pause(5*time.Second, 15*time.Second)
	p.Sh(t, "rm %s", filler)
}

func (c *chaos) rebootClient(t *testing.T) {
	c.pause(0, 4*time.Second)
	c.stopHost()
	Client.Reboot(t)
	for _, m := range c.mounts {
		Client.Await(t, "", "%s", m.Command)
	}
	c.stopHost = c.writers[2].Start()
}

func (c *chaos) cutPower(t *testing.T) {
	c.pause(0, 4*time.Second)
	PowerCut(t)
	c.powerCuts++
}

// renameDisks has a member and a bystander swap addresses, and with them the order in which the kernel names them.
func (c *chaos) renameDisks(t *testing.T) {
	pair := append(c.someMembers(1), c.bystanders[c.rand.IntN(len(c.bystanders))])
	address := func(d Disk) int {
		states, err := Lab.Disks(Server.VM())
		require.NoError(t, err)
		return states[slices.IndexFunc(states, func(s vmlab.DiskState) bool { return s.Serial == d.Serial })].Address.Target
	}
	slices.SortFunc(pair, func(a, b Disk) int { return address(b) - address(a) })
	before := address(pair[0])
	for _, d := range pair {
		d.Pull(t)
	}
	// The first to return gets the lower address.
	for _, d := range pair {
		d.Replug(t)
	}
	require.NotEqual(t, before, address(pair[0]))
	c.cutPower(t)
	c.mend(t)
}
