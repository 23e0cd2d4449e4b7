//go:build e2e

// Package framework is what the end-to-end tests are written in: handles on objects, machines, disks and clients.
// Tests import it with a dot.
//
// [RunSuite] connects to the cluster. Scripts run on the [Server] and the [Client], and a [Pool], [Dataset], [Export]
// or [Claim] leads to what can be made on it. What is made in that way is removed when the test ends.
//
// A function that takes the test fails it on an error, unless its name starts with Try. Await waits for a state,
// and Need skips a test that the cluster cannot run. A spec is given as the entries of a YAML flow mapping.
package framework
