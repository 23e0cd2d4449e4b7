package tuning

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	arcMin   = "zfs_arc_min"
	arcMax   = "zfs_arc_max"
	arcStats = "proc/spl/kstat/zfs/arcstats"
	// ZFS takes lower limits without an error, and ignores them.
	lowestMin, lowestMax = 32 << 20, 64 << 20
)

// arc has the limits in force, which need not be those in the parameters.
type arc struct{ min, max, memory int64 }

func (t *Tuner) readARC() (a arc, err error) {
	stats, err := t.read(arcStats)
	if err != nil {
		return a, err
	}
	wanted := map[string]*int64{"c_min": &a.min, "c_max": &a.max, "memory_all_bytes": &a.memory}
	for line := range strings.Lines(stats) {
		if fields := strings.Fields(line); len(fields) == 3 && wanted[fields[0]] != nil {
			*wanted[fields[0]], _ = strconv.ParseInt(fields[2], 10, 64) // what is no number counts as missing
		}
	}
	if a.min == 0 || a.max == 0 || a.memory == 0 {
		return a, fmt.Errorf("/%s lacks c_min, c_max or memory_all_bytes", arcStats)
	}
	return a, nil
}

// limit is one end of the ARC's range.
type limit struct {
	parameter   string
	now, target int64
}

// limitARC sets the ARC's limits, and restores the host's where 0 is wanted.
func (p *pass) limitARC(wantMin, wantMax int64) error {
	hostMin, hostMax := p.Before[arcMin].Limit, p.Before[arcMax].Limit
	if cmp.Or(wantMin, wantMax, hostMin, hostMax) == 0 {
		p.Applied.ARCMin, p.Applied.ARCMax = 0, 0
		return nil
	}
	now, err := p.readARC()
	if err != nil {
		return err
	}
	low, high := limit{arcMin, now.min, cmp.Or(wantMin, hostMin, now.min)}, limit{arcMax, now.max, cmp.Or(wantMax, hostMax, now.max)}
	lowered := wantMin == 0 && wantMax != 0 && low.target >= high.target
	if lowered {
		// As ZFS does when it is loaded with such a maximum.
		low.target = max(high.target/2, lowestMin)
	}
	switch {
	case wantMax != 0 && (wantMax < lowestMax || wantMax >= now.memory):
		return invalid("spec.arc.max must be at least 64Mi, and below the node's memory of %dMi", now.memory>>20)
	case wantMin != 0 && (wantMin < lowestMin || wantMin >= high.target):
		return invalid("spec.arc.min must be at least 32Mi, and below the ARC's maximum of %dMi", high.target>>20)
	}
	if err := p.setLimits(low, high); err != nil {
		return err
	}
	p.Applied.ARCMin, p.Applied.ARCMax = wantMin, wantMax
	if wantMin == 0 && !lowered {
		err = p.restore(arcMin)
	}
	if wantMax == 0 {
		err = errors.Join(err, p.restore(arcMax))
	}
	return err
}

func (p *pass) setLimits(low, high limit) error {
	// ZFS ignores a limit that would cross the other.
	order := []limit{low, high}
	if low.target > high.now {
		slices.Reverse(order)
	}
	for _, l := range order {
		if l.now == l.target {
			continue
		}
		was, err := p.parameter(l.parameter)
		if err == nil {
			err = p.change(l.parameter, strconv.FormatInt(l.target, 10), original{Value: was, Limit: l.now})
		}
		if err != nil {
			return err
		}
	}
	now, err := p.readARC()
	if err == nil && (now.min != low.target || now.max != high.target) {
		return invalid("ZFS keeps the ARC between %d and %d bytes instead of %d and %d: dmesg on the node says why", now.min, now.max, low.target, high.target)
	}
	return err
}
