package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zfs-operator/zfs-operator/internal/cli/ui"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
	"github.com/zfs-operator/zfs-operator/internal/words"
)

// These keep every sum within 64 bits.
const (
	maxDisks    = 4096
	maxDiskSize = 1 << 50
)

type capacityOptions struct {
	layout        poolLayout
	disks, ashift int
	size          string
}

func (a *app) capacityCommand() *cobra.Command {
	var o capacityOptions
	cmd := &cobra.Command{
		Use:   "capacity --disks N --size SIZE",
		Short: "Work out the usable space of a layout, or compare the sensible ones",
		Long: "Work out the usable space of a new pool as ZFS does, and how many failed disks it survives. It needs no cluster.\n" +
			"Without --type it compares the sensible layouts. --width defaults to all disks but the spares, and to 2 for a mirror.",
		Example: "  kubectl zfs capacity --disks 8 --size 12TB\n" +
			"  kubectl zfs capacity --disks 25 --size 4TB --type raidz2 --width 18,6 --spares 1\n" +
			"  kubectl zfs capacity --disks 24 --size 12TB --type draid2 --data 8 --draid-spares 2 -o json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(*cobra.Command, []string) error { return a.showCapacity(o) },
	}
	cmd.Flags().IntVar(&o.disks, "disks", 0, "the number of disks, spares included")
	cmd.Flags().StringVar(&o.size, "size", "", "the size of each: bytes, 4T or 4TB (decimal), 4Ti or 4TiB (binary)")
	cmd.Flags().IntVar(&o.ashift, "ashift", capacity.DefaultAshift, "the pool's sector size, as a power of two")
	o.layout.bindFlags(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("disks"))
	cobra.CheckErr(cmd.MarkFlagRequired("size"))
	return cmd
}

func (a *app) showCapacity(o capacityOptions) error {
	size, err := parseDiskSize(o.size)
	switch {
	case err != nil:
		return err
	case o.disks < 1 || o.disks > maxDisks:
		return fmt.Errorf("--disks is from 1 to %d", maxDisks)
	case o.ashift < 9 || o.ashift > 16:
		return fmt.Errorf("--ashift is from 9 to 16, not %d", o.ashift)
	}
	if err := o.layout.checkFlags(o.disks); err != nil {
		return err
	}
	if o.layout.Type == "" {
		var estimates []estimate
		for _, l := range sensibleLayouts(o.disks, o.layout.Spares) {
			estimates = append(estimates, l.estimate(size, o.ashift))
		}
		return a.show(listOf(estimates), func() { a.printEstimates(o.disks, size, estimates...) })
	}
	l, err := o.layout.fit(o.disks)
	if err != nil {
		return err
	}
	e := l.estimate(size, o.ashift)
	return a.show(e, func() { a.printEstimates(o.disks, size, e) })
}

func (a *app) printEstimates(disks int, size int64, estimates ...estimate) {
	total := int64(disks) * size
	a.out.Printf("%s of %s, %s in all\n\n", words.Count(disks, "disk"), capacity.FormatDecimal(size), capacity.Format(total))
	table := ui.NewTable("LAYOUT", "SPARES", "USABLE", "DECIMAL", "OF THE DISKS", "SURVIVES")
	for _, e := range estimates {
		spares, survival := "", e.survival()
		if e.Spares > 0 {
			spares = strconv.Itoa(e.Spares)
		}
		if e.Survives == 0 {
			survival = ui.Bad(survival)
		}
		share := int32(100*float64(e.UsableBytes)/float64(total) + 0.5)
		table.Row(e.Layout, spares, ui.Bold(capacity.Format(e.UsableBytes)), capacity.FormatDecimal(e.UsableBytes), ui.Bar(share, 10, ui.Hint), survival)
	}
	a.out.Table(table)
}

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgtp])(i)?)?b?$`)

func parseDiskSize(text string) (int64, error) {
	m := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if m == nil {
		return 0, fmt.Errorf("--size %q is not a size: write bytes, 4TB (decimal) or 4TiB (binary)", text)
	}
	value, err := strconv.ParseFloat(m[1], 64)
	base := 1000.0
	if m[3] != "" {
		base = 1024
	}
	if m[2] != "" {
		for range strings.Index("kmgtp", m[2]) + 1 {
			value *= base
		}
	}
	switch size := int64(value + 0.5); {
	case err != nil || value > maxDiskSize:
		return 0, fmt.Errorf("--size %s is above %s: give the size of one disk", text, capacity.Format(maxDiskSize))
	case capacity.WholeDisk(size) < capacity.SmallestMember:
		return 0, fmt.Errorf("--size %s is too small for ZFS: add a unit, as in 4TB", text)
	default:
		return size, nil
	}
}
