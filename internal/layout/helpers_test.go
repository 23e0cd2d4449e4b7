package layout

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/disks"
)

const (
	owner    = "tank"
	fourTB   = 4000787030016
	twelveTB = 12000138625024
)

func blankDevice(kernelName, id string, size int64) disks.Device {
	path := "/dev/disk/by-id/" + id
	return disks.Device{KernelName: kernelName, ID: id, Name: id, Path: path, Links: []string{path}, Size: size, State: disks.Blank}
}

func blankDisk(serial, model string) disks.Disk {
	d := disks.Disk{
		Device: blankDevice("sd"+strings.ToLower(serial), "scsi-"+serial, fourTB),
		Serial: serial, Model: model, Vendor: "QEMU", Transport: "sas", Rotational: true,
		LogicalSectorSize: 512, PhysicalSectorSize: 4096,
	}
	d.Name = serial
	return d
}

// shelf returns blank disks with the serials prefix000 and up.
func shelf(prefix, model string, count int) disks.Inventory {
	var inv disks.Inventory
	for i := range count {
		inv = append(inv, blankDisk(fmt.Sprintf("%s%03d", prefix, i), model))
	}
	return inv
}

func partition(d *disks.Disk, count int) {
	d.State, d.Reason = disks.InUse, "has a gpt partition table"
	for n := 1; n <= count; n++ {
		d.Partitions = append(d.Partitions, blankDevice(fmt.Sprint(d.KernelName, n), fmt.Sprint(d.ID, "-part", n), 1<<30))
	}
}

// parse takes the groups as a YAML list without its brackets.
func parse(t require.TestingT, text string) ([]Group, error) {
	var spec []v1alpha1.VdevGroup
	require.NoError(t, yaml.UnmarshalStrict([]byte("["+text+"]"), &spec))
	return ParseGroups(spec)
}

func mustParse(t require.TestingT, text string) []Group {
	groups, err := parse(t, text)
	require.NoError(t, err)
	return groups
}

// sketch writes each vdev as "group: disk disk".
func sketch(l Layout) []string {
	var lines []string
	for _, v := range l.Vdevs {
		line := v.Group + ":"
		for _, d := range v.Parts {
			line += " " + d.Device.Name
		}
		lines = append(lines, line)
	}
	return lines
}
