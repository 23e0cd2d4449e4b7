//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// moment is when a trap springs, relative to a command.
type moment string

const (
	beforeCommand moment = "before"
	afterCommand  moment = "after"
)

var aroundCommand = []moment{beforeCommand, afterCommand}

// mostKills ends a test whose agent gets nowhere, because each new one runs another command.
const mostKills = 30

// trapScript stands in for a program, earlier on the agent's PATH. It freezes the agent and leaves the kill to the
// test, which replaces the pod: the kubelet would wait longer after each crash.
const trapScript = `#!/bin/sh
real=$(PATH=/usr/sbin:/usr/bin; command -v "${0##*/}")
line="${0##*/} $*"
case $line in %[1]s) ;; *) exec "$real" "$@" ;; esac
grep -qzx agent /proc/$PPID/cmdline || exec "$real" "$@"
for moment in %[2]s; do
	grep -qxF "$moment $line" %[3]s && continue
	status=1
	if [ $moment = after ]; then "$real" "$@"; status=$?; fi
	kill -STOP $PPID
	printf '%%s\n' "$moment $line" >>%[3]s
	exit $status
done
exec "$real" "$@"
`

// trap kills the server's agent at chosen commands, once for each command line and moment.
type trap struct {
	log    string
	disarm func()
	// kills are like "before zpool add tank ...".
	kills []string
}

// setTrap takes whole command lines in which * matches anything, like "zfs change-key *tank*". Each must name the
// test's own pool or disk. A test that sets a trap is not parallel.
func setTrap(t *testing.T, moments []moment, commands ...string) *trap {
	t.Helper()
	needLab(t, "kills the agent")
	tr := &trap{log: server.tempDir(t, "/run") + "/kills"}
	var patterns, wrappers []string
	for _, command := range commands {
		patterns = append(patterns, strings.Join(mapped(strings.Split(command, "*"), quote), "*"))
		wrappers = append(wrappers, "/usr/local/sbin/"+strings.Fields(command)[0])
	}
	files := strings.Join(wrappers, " ")
	script := fmt.Sprintf(trapScript, strings.Join(patterns, " | "), strings.Trim(fmt.Sprint(moments), "[]"), tr.log)
	tr.disarm = once(func() {
		server.sh(t, "rm -f %s", files)
		tr.killIfSprung(t)
	})
	t.Cleanup(tr.disarm)
	server.sh(t, `: >%[1]s; printf %%s %[2]s >%[1]s.sh; chmod +x %[1]s.sh; for file in %[3]s; do cp %[1]s.sh $file.new; mv $file.new $file; done`,
		tr.log, quote(script), files)
	return tr
}

// changes are the commands that write to the pool, for setTrap.
func (p pool) changes() (commands []string) {
	for program, verbs := range map[string]string{
		"zpool": "create add attach detach replace remove online offline set",
		"zfs":   "set inherit change-key load-key",
	} {
		for verb := range strings.FieldsSeq(verbs) {
			commands = append(commands, fmt.Sprintf("%s %s *%s*", program, verb, p.name))
		}
	}
	return commands
}

// killIfSprung replaces a frozen agent.
func (tr *trap) killIfSprung(t *testing.T) bool {
	t.Helper()
	var sprung []string
	for line := range strings.Lines(server.sh(t, "cat %s", tr.log)) {
		sprung = append(sprung, strings.TrimSpace(line))
	}
	if len(sprung) == len(tr.kills) {
		return false
	}
	t.Logf("killing the agent %s", strings.Join(sprung[len(tr.kills):], ", and "))
	tr.kills = sprung
	frozen, err := agentPod()
	require.NoError(t, err)
	// A frozen process cannot act on SIGTERM, so it dies where it stands.
	kubectl(t, "delete", "pod", "--namespace", namespace, frozen.Name, "--grace-period=1")
	return true
}

// killUntil kills the agent each time that the trap springs, until done holds. It then removes the trap,
// and returns the kills with a new agent at work.
func (tr *trap) killUntil(t *testing.T, what string, done func() bool) []string {
	t.Helper()
	for killed := true; killed; {
		eventually(t, what, func() error {
			if killed = tr.killIfSprung(t); killed || done() {
				return nil
			}
			return errors.New("the kills so far are\n" + strings.Join(tr.kills, "\n"))
		})
		require.Less(t, len(tr.kills), mostKills, "the agent gets nowhere:\n%s", strings.Join(tr.kills, "\n"))
	}
	tr.disarm()
	awaitAgent(t, "")
	return tr.kills
}

// requireKilledAround makes sure that a test has done what it claims, for commands that start like this.
func requireKilledAround(t *testing.T, kills []string, commands ...string) {
	t.Helper()
	for _, command := range commands {
		for _, m := range aroundCommand {
			require.Contains(t, strings.Join(kills, "\n"), string(m)+" "+command)
		}
	}
}
