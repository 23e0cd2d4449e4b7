//go:build e2e

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

// calmAfterAChange outlasts the agents' new reading of a pool that has changed, which must not count for the next contender.
const calmAfterAChange = 15 * time.Second

// BenchmarkReplication reports its own figures, so run it with -benchtime 1x. Each side takes a snapshot of the
// same data and sends it. The operator's time runs from the Dataset's selection until the status shows the copy.
func BenchmarkReplication(b *testing.B) {
	const mebibytes = 100
	p, backup := SharedPool(b), ReadyBackupPool(b)
	small, large := p.DatasetNamed(Unique("small")), p.DatasetNamed(Unique("large"))
	for _, d := range []Dataset{small, large} {
		Server.Later(b, "%s", UntilIdle("zfs destroy -r "+d.ZFSName()))
		d.RemoveLater(b)
		d.Apply(b, "")
		d.Ready(b)
	}
	sum := large.Fill(b, mebibytes)
	// This makes the target, as the other side's exists too.
	r := backup.Replicate(b, small)

	bare := sendOverSSH(b, large, "-L -c", backup.Name+"/bare")
	time.Sleep(calmAfterAChange)
	r.Include(b, large)
	started := time.Now()
	r.AwaitSync(b, large, time.Time{})
	operator := time.Since(started)
	require.Equal(b, sum, r.Filling(b, large))

	reportBeside(b, "bare", bare, bare)
	reportBeside(b, "operator", operator, bare)
	b.Logf("operator %.1f MiB/s, zfs send | ssh zfs receive %.1f MiB/s", mebibytes/operator.Seconds(), mebibytes/bare.Seconds())
	assert.GreaterOrEqual(b, bare.Seconds()/operator.Seconds(), 1.0)
}

// BenchmarkManyCopies times a run after one file has changed in each of many datasets. Syncoid copies as many others, with its defaults.
func BenchmarkManyCopies(b *testing.B) {
	const count = 100
	p, backup := PoolOn(b, Server, "20G", ""), ReadyBackupPool(b)
	b.Cleanup(func() { forgetDatasets(b, p) })
	addDatasets(b, p, "", 0, count)
	var datasets []Dataset
	for i := range count {
		datasets = append(datasets, p.DatasetNamed(fmt.Sprint(p.Name, "-", i)))
	}
	r := backup.Replicate(b, datasets...)
	change := func(top string) {
		Server.Sh(b, `for dir in $(zfs list -Hr -o mountpoint %s); do echo $$ >$dir/changed; done`, top)
	}
	change(p.Name)
	time.Sleep(calmAfterAChange)
	started := time.Now()
	r.Sync(b, datasets...)
	ours := time.Since(started)
	b.Log("operator", ours)

	theirs := p.Name + "/theirs"
	Server.Sh(b, "zfs create %[1]s; seq 2 %d | xargs -P 4 -I N zfs create %[1]s/N", theirs, count)
	// The first copies are not timed, and one stream makes them much sooner.
	sendOverSSH(b, p.DatasetNamed("theirs"), "-R", backup.Name+"/theirs")
	change(theirs)
	syncoid := timeOnServer(b, sshPrelude(b), "syncoid --quiet --recursive --sshkey key --sshoption UserKnownHostsFile=known_hosts %s root@%s:%s/theirs",
		theirs, Client.VM().IP(), backup.Name)
	reportBeside(b, "bare", syncoid, syncoid)
	reportBeside(b, "operator", ours, syncoid)
}

// sshPrelude enters a directory of the server with a key to the client, and its known_hosts.
func sshPrelude(b *testing.B) string {
	privateKey, knownHost := Client.AdmitSSH(b)
	return fmt.Sprintf("cd %s; (umask 077; printf %%s %s >key); echo %s >known_hosts;", Server.TempDir(b, "/run"), Quote(privateKey), Quote(knownHost))
}

// sendOverSSH times a snapshot named bare, and its way from the server into a new dataset of the client, with these flags of zfs send.
func sendOverSSH(b *testing.B, d Dataset, flags, target string) time.Duration {
	return timeOnServer(b, sshPrelude(b),
		"zfs snapshot -r %[1]s@bare; zfs send %s %[1]s@bare | ssh -i key -o UserKnownHostsFile=known_hosts -o BatchMode=yes %[3]s zfs receive -s -u %[4]s",
		d.ZFSName(), flags, Client.VM().IP(), target)
}
