package iscsi

import (
	"context"

	"github.com/zfs-operator/zfs-operator/internal/serve"
)

var modules = serve.Modules{
	Role:  "an iSCSI target",
	Names: []string{"target_core_mod", "target_core_iblock", "iscsi_target_mod"},
	Dir:   coreDir,
}

// Check returns nil if the host can serve iSCSI, or else a refusal that names the package to install. It loads no module.
func (s *Server) Check(ctx context.Context) error {
	if s.m.Exists(fabricDir) {
		return nil
	}
	return modules.Check(ctx, s.run, s.m)
}

// start loads LIO and its iSCSI fabric, unless they are there.
func (s *Server) start(ctx context.Context) error {
	return s.locks.Do(ctx, serve.ModulesKey, func() error {
		if s.m.Exists(fabricDir) {
			return nil
		}
		t := newTree(ctx, s.m)
		t.Fail(modules.Load(ctx, s.run, s.m))
		t.Mkdir(fabricDir)
		return t.Err
	})
}
