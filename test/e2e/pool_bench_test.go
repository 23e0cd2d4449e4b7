//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// BenchmarkPetabyte reports its own figures, so run it with -benchtime 1x. Each side gets new disks.
func BenchmarkPetabyte(b *testing.B) {
	p := newPetabyte()
	disks, discard := server.fillShelf(b, petabyteDisks...)
	remove := once(func() { assert.NoError(b, p.remove()) })
	b.Cleanup(remove)
	started := time.Now()
	applySample(b, "petabyte")
	p.awaitCreated(b)
	operator := time.Since(started)

	size := server.number(b, "zpool get -Hp -o value size %s", p.name)
	partition := server.sh(b, `sfdisk --dump %s | grep -oE 'start= *[0-9]+, size= *[0-9]+, type=[-0-9A-F]+'`, disks[0].path)
	remove()
	discard()

	disks, _ = server.fillShelf(b, petabyteDisks...)
	// The agent would probe each disk as it changes, and so slow the script down.
	stopAgent(b)
	b.Cleanup(func() { assert.NoError(b, server.destroyPool(p.name)) })
	bare := createByScript(b, p.name, disks, partition)
	require.Equal(b, size, server.number(b, "zpool get -Hp -o value size %s", p.name), "the script made another pool")

	reportBeside(b, "bare", bare, bare)
	reportBeside(b, "operator", operator, bare)
	b.Logf("operator %s, script %s", operator.Round(time.Second), bare.Round(time.Second))
	assert.LessOrEqual(b, operator.Seconds()/bare.Seconds(), 1.3)
}

// createByScript makes the pool of the petabyte sample as an administrator would, with one partition on each disk.
// It partitions several disks at a time, since the agent does.
func createByScript(b *testing.B, name string, disks []disk, partition string) time.Duration {
	paths := mapped(disks, func(d disk) string { return d.path })
	parts := mapped(paths, func(path string) string { return path + "-part1" })
	var vdevs []string
	for vdev := range slices.Chunk(parts[:84], 12) {
		vdevs = append(append(vdevs, "raidz2"), vdev...)
	}
	script := fmt.Sprintf(`set -e
		printf '%%s\n' %s | xargs -n 1 -P 8 sh -c 'echo "$0" | sfdisk --quiet --lock --label gpt $1' %s
		udevadm settle --timeout=1200
		zpool create -o ashift=12 -O compression=lz4 -O atime=off -O mountpoint=none -O recordsize=1m -O redundant_metadata=most %s %s spare %s`,
		strings.Join(paths, " "), quote(partition), name, strings.Join(vdevs, " "), strings.Join(parts[84:], " "))
	ctx, cancel := context.WithTimeout(b.Context(), shelfPatience)
	defer cancel()
	started := time.Now()
	_, err := lab.Run(ctx, server.vm(), script)
	require.NoError(b, err)
	return time.Since(started)
}
