package zfs

import (
	"testing"

	"github.com/zfs-operator/zfs-operator/internal/testutil/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m, 1000) }
