//go:build e2e

package e2e

import "testing"

func TestMain(m *testing.M) { RunSuite(m) }
