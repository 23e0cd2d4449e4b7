package testenv

import (
	"context"
	"sync"
	"testing"

	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Manager describes a controller-runtime manager to run.
type Manager struct {
	// Setup adds the reconcilers.
	Setup func(manager.Manager) error
	Cache cache.Options
	// Config defaults to the administrator's.
	Config *rest.Config
}

// Run runs a manager until the test ends or stop is called. It logs to the test and listens on no port.
func (e *Env) Run(t testing.TB, m Manager) (stop func()) {
	t.Helper()
	if m.Config == nil {
		m.Config = e.Config
	}
	logs := &testLog{t: t}
	mgr, err := manager.New(m.Config, manager.Options{
		Scheme:     e.Scheme,
		Cache:      m.Cache,
		Logger:     funcr.New(logs.write, funcr.Options{}),
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	require.NoError(t, err)
	require.NoError(t, m.Setup(mgr))

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-done)
		logs.close()
	})
	t.Cleanup(stop)
	return stop
}

// testLog drops what a manager's goroutines log after it has stopped: logging to a finished test panics.
type testLog struct {
	mu sync.Mutex
	t  testing.TB
}

func (l *testLog) write(prefix, args string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.t != nil {
		l.t.Log(prefix, args)
	}
}

func (l *testLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.t = nil
}
