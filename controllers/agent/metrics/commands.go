package metrics

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zfs-operator/zfs-operator/controllers/internal/scrape"
	"github.com/zfs-operator/zfs-operator/internal/host"
)

var (
	commandsTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: scrape.Prefix + "commands_total", Help: "Commands that the agent has run: ok, failed, timeout or stuck.",
	}, []string{"command", "result"})
	commandSeconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: scrape.Prefix + "command_duration_seconds", Help: "How long the agent's commands took.",
		Buckets: []float64{0.01, 0.05, 0.25, 1, 5, 30, 120, 600},
	}, []string{"command"})
)

// ObserveCommand counts a finished command. It fits host.Exec.Observe.
func ObserveCommand(c host.Command, took time.Duration, err error) {
	name := path.Base(c.Name)
	// Only these have a first argument that is never a user's text.
	if (name == "zfs" || name == "zpool") && len(c.Args) > 0 {
		name += " " + c.Args[0]
	}
	commandsTotal.WithLabelValues(name, result(err)).Inc()
	commandSeconds.WithLabelValues(name).Observe(took.Seconds())
}

func result(err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, host.ErrStuck):
		return "stuck"
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	}
	return "failed"
}
