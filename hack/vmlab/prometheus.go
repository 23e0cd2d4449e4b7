package vmlab

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/zfs-operator/zfs-operator/hack/toolbox"
)

const (
	prometheus      = "prometheus"
	prometheusRelay = "prometheus-relay"
	// prometheusAddress is the loopback of the lab's namespace, not this machine's.
	prometheusAddress = "127.0.0.1:9090"
)

// StartPrometheus starts an empty Prometheus that can reach the nodes and their pods, in place of any that runs.
// The client that it returns leads to that Prometheus whatever host a URL names.
func (l *Lab) StartPrometheus(ctx context.Context, config string) (*http.Client, error) {
	if err := l.requireUp(); err != nil {
		return nil, err
	}
	tools, err := toolbox.Fetch(ctx, l.Progress)
	if err != nil {
		return nil, err
	}
	file, socket := l.path("prometheus.yaml"), l.path("prometheus.sock")
	if err := errors.Join(l.StopPrometheus(ctx), os.WriteFile(file, []byte(config), 0o600)); err != nil {
		return nil, err
	}
	if err := errors.Join(
		l.daemon(prometheus).start(ctx, filepath.Join(tools, prometheus),
			"--config.file="+file, "--storage.tsdb.path="+l.path("prometheus-data"), "--web.listen-address="+prometheusAddress),
		l.relayInto(ctx, prometheusRelay, socket, prometheusAddress),
	); err != nil {
		return nil, err
	}
	client := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	return client, waitFor(ctx, "Prometheus", func(context.Context) error {
		response, err := client.Get("http://prometheus/-/ready")
		if err != nil {
			return err
		}
		if response.StatusCode != http.StatusOK {
			err = errors.New(response.Status)
		}
		return errors.Join(err, response.Body.Close())
	}, l.daemon(prometheus), l.daemon(prometheusRelay))
}

// StopPrometheus ends it, if it runs, and deletes what it has stored.
func (l *Lab) StopPrometheus(ctx context.Context) error {
	return errors.Join(l.daemon(prometheusRelay).kill(ctx), l.daemon(prometheus).kill(ctx), os.RemoveAll(l.path("prometheus-data")))
}
