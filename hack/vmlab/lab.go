// Package vmlab runs real OpenZFS and Kubernetes in QEMU virtual machines.
//
// The machines and the control plane live in a network namespace with no route out. Relays bring
// the API server to a loopback port and ssh to Unix sockets, so callers need not enter it.
// A Lab holds no state of its own: any process can open the lab that another one started.
// Every operation returns once its effect is visible.
package vmlab

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/zfs-operator/zfs-operator/hack/internal/cache"
)

const (
	// Namespace is where Install puts the chart.
	Namespace = "zfs-operator"
	// BusyboxImage is on every node. It has /bin/sh, and idles when given no command.
	BusyboxImage = busyboxRepository + ":" + busyboxTag

	busyboxRepository = "localhost/busybox"
	busyboxTag        = "lab"
	storageLabel      = "zfs-operator.io/storage=true"
)

// Lab is a handle on the lab, whether it is up or not. It is safe for concurrent use.
type Lab struct {
	// Progress is told about slow steps. It starts out writing to stderr.
	Progress *log.Logger

	dir   string
	netns string
	// series is the OpenZFS that was asked for, if any.
	series string
}

var labName = regexp.MustCompile(`^[a-z0-9-]{1,16}$`)

// Open returns the lab named by $LAB_NAME, or the default one, with the OpenZFS of $LAB_ZFS. It starts nothing.
func Open() (*Lab, error) {
	name := os.Getenv("LAB_NAME")
	if name == "" {
		name = "default"
	}
	if !labName.MatchString(name) {
		return nil, fmt.Errorf("LAB_NAME %q must match %s", name, labName)
	}
	series, err := seriesFromEnv()
	if err != nil {
		return nil, err
	}
	dir, err := cache.Dir()
	if err != nil {
		return nil, err
	}
	return &Lab{
		Progress: log.New(os.Stderr, "lab: ", log.Ltime|log.Lmsgprefix),
		dir:      filepath.Join(dir, "lab-"+name),
		netns:    fmt.Sprintf("zfs-lab-%d-%s", os.Getuid(), name),
		series:   series,
	}, nil
}

// Checkout returns the root of the source tree that this package was compiled from.
func Checkout() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Dir holds the lab's state and logs until Down.
func (l *Lab) Dir() string { return l.dir }

// Kubeconfig returns the path of an administrator's kubeconfig, which works from any process on
// this machine: give it to clientcmd.BuildConfigFromFlags. It stays valid until Down.
func (l *Lab) Kubeconfig() string { return l.path("admin.kubeconfig") }

// Kubectl returns an unstarted kubectl command aimed at the lab.
func (l *Lab) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	return l.client(ctx, "kubectl", args)
}

// Helm returns an unstarted helm command aimed at the lab.
func (l *Lab) Helm(ctx context.Context, args ...string) *exec.Cmd {
	return l.client(ctx, "helm", args)
}

func (l *Lab) client(ctx context.Context, tool string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, l.path("tools", tool), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+l.Kubeconfig(), "KUBECACHEDIR="+l.path("kubectl-cache"))
	if err := l.requireUp(); err != nil {
		cmd.Err = err
	}
	return cmd
}

func (l *Lab) requireUp() error {
	if !exists(l.Kubeconfig()) {
		return fmt.Errorf("no lab is up in %s: run hack/lab up", l.dir)
	}
	return nil
}

func (l *Lab) path(elem ...string) string {
	return filepath.Join(append([]string{l.dir}, elem...)...)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
