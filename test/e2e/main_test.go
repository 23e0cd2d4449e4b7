//go:build e2e

package e2e

import (
	"testing"

	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestMain(m *testing.M) { RunSuite(m) }
