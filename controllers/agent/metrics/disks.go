package metrics

import (
	"context"

	"github.com/prometheus/procfs/blockdevice"

	"github.com/zfs-operator/zfs-operator/internal/smart"
)

// statSector is the unit of /proc/diskstats, whatever the disk's sectors.
const statSector = 512

var diskLabels = []string{"disk", "serial", "bay"}

var (
	diskInfo = gauge("disk_info", "1, with the disk's model and its name in the kernel.", with(diskLabels, "model", "transport", "device")...)
	diskSize = gauge("disk_size_bytes", "The size of a disk.", diskLabels...)

	diskVerdict     = gauge("disk_smart_verdict", "1 for what SMART last said: Passed, Worn, Failing or Unknown.", with(diskLabels, "verdict")...)
	diskAsleep      = gauge("disk_asleep", "Whether the disk slept when it was last asked.", diskLabels...)
	diskTemperature = gauge("disk_temperature_celsius", "The temperature of a disk that is awake.", with(diskLabels, "media")...)
	diskReallocated = gauge("disk_reallocated_sectors", "Sectors that the disk has replaced.", diskLabels...)
	diskPending     = gauge("disk_pending_sectors", "Sectors that the disk cannot read.", diskLabels...)
	diskWear        = gauge("disk_wear_ratio", "How much of an SSD's rated life is used up.", diskLabels...)

	diskReads        = counter("disk_reads_total", "Reads that a disk has completed.", diskLabels...)
	diskWrites       = counter("disk_writes_total", "Writes that a disk has completed.", diskLabels...)
	diskRead         = counter("disk_read_bytes_total", "Bytes read from a disk.", diskLabels...)
	diskWritten      = counter("disk_written_bytes_total", "Bytes written to a disk.", diskLabels...)
	diskReadSeconds  = counter("disk_read_seconds_total", "The time that a disk's reads took, added up.", diskLabels...)
	diskWriteSeconds = counter("disk_write_seconds_total", "The time that a disk's writes took, added up.", diskLabels...)
	diskBusySeconds  = counter("disk_busy_seconds_total", "The time during which a disk had work.", diskLabels...)
)

func (n node) disks(_ context.Context, s *scrape) error {
	stats, err := n.devices.ProcDiskstats()
	byName := map[string]blockdevice.IOStats{}
	for _, stat := range stats {
		byName[stat.DeviceName] = stat.IOStats
	}
	for _, e := range n.Node.Health.Entries() {
		d := e.Disk
		labels := []string{d.ID, d.Serial, d.Bay}
		s.add(diskInfo, 1, with(labels, d.Model, d.Transport, d.KernelName)...)
		s.add(diskSize, float64(d.Size), labels...)
		s.diskHealth(e, labels)
		if io, ok := byName[d.KernelName]; ok {
			s.diskIO(io, labels)
		}
	}
	return err
}

func (s *scrape) diskHealth(e smart.Entry, labels []string) {
	if !e.Asked.IsZero() {
		s.add(diskAsleep, truth(e.Asleep), labels...)
	}
	if e.Verdict != "" {
		s.add(diskVerdict, 1, with(labels, string(e.Verdict))...)
	}
	// A sleeping disk has cooled since its last reading.
	if e.Celsius != nil && !e.Asleep {
		media := "ssd"
		if e.Disk.Rotational {
			media = "hdd"
		}
		s.add(diskTemperature, float64(*e.Celsius), with(labels, media)...)
	}
	if e.Reallocated != nil {
		s.add(diskReallocated, float64(*e.Reallocated), labels...)
	}
	if e.Pending != nil {
		s.add(diskPending, float64(*e.Pending), labels...)
	}
	if e.Wear != nil {
		s.add(diskWear, float64(*e.Wear)/100, labels...)
	}
}

func (s *scrape) diskIO(io blockdevice.IOStats, labels []string) {
	s.add(diskReads, float64(io.ReadIOs), labels...)
	s.add(diskWrites, float64(io.WriteIOs), labels...)
	s.add(diskRead, float64(io.ReadSectors)*statSector, labels...)
	s.add(diskWritten, float64(io.WriteSectors)*statSector, labels...)
	s.add(diskReadSeconds, float64(io.ReadTicks)/1000, labels...)
	s.add(diskWriteSeconds, float64(io.WriteTicks)/1000, labels...)
	s.add(diskBusySeconds, float64(io.IOsTotalTicks)/1000, labels...)
}
