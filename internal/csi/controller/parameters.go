package controller

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

const (
	propertyPrefix = "zfs/"
	// sidecarPrefix marks parameters that are for the sidecars, or that they add.
	sidecarPrefix = "csi.storage.k8s.io/"
)

// class is the checked parameters of a StorageClass.
type class struct {
	// Either pool or selector is set.
	pool     string
	selector labels.Selector
	protocol v1alpha1.Protocol
	parent   string
	// sparse is nil unless the class says, because zvols and filesystems have different defaults.
	sparse     *bool
	blockBytes int64
	// rebind gives a claim the volume that one of its name had.
	rebind bool
}

var (
	protocols = []v1alpha1.Protocol{v1alpha1.Local, v1alpha1.NFS, v1alpha1.ISCSI, v1alpha1.NVMeTCP}
	// These are the rules of Dataset.spec.path.
	validPath    = regexp.MustCompile(`^[-A-Za-z0-9_.: ]+(/[-A-Za-z0-9_.: ]+)*$`)
	reservedPath = regexp.MustCompile(`(^|/)(\.\.?(/|$)|\.trash-)`)
)

// parseClass checks all but the properties, which depend on the kind of volume.
func parseClass(parameters map[string]string) (class, error) {
	c := class{protocol: v1alpha1.Local, parent: "volumes"}
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		if err := c.set(key, strings.TrimSpace(parameters[key])); err != nil {
			return c, err
		}
	}
	if (c.pool == "") == (c.selector == nil) {
		return c, invalid("the StorageClass needs exactly one of the parameters pool (a name from `kubectl get zpools`) and poolSelector (a label selector such as tier=fast)")
	}
	return c, nil
}

func (c *class) set(key, value string) (err error) {
	lower := strings.ToLower(value)
	switch key {
	case "pool":
		c.pool = lower
	case "poolSelector":
		if c.selector, err = labels.Parse(value); err != nil || c.selector.Empty() {
			return invalid("parameter poolSelector is %.80q: write a label selector such as tier=fast", value)
		}
	case "protocol":
		if c.protocol = v1alpha1.Protocol(lower); !slices.Contains(protocols, c.protocol) {
			return invalid("parameter protocol is %.80q: use local, nfs, iscsi or nvme-tcp", value)
		}
	case "parent":
		if c.parent = value; !validPath.MatchString(value) || reservedPath.MatchString(value) {
			return invalid("parameter parent is %.80q: write a path within the pool, such as k8s/volumes, of letters, digits and -_.:", value)
		}
	case "sparse":
		c.sparse = new(lower == "true")
		return checkBoolean(key, lower)
	case "rebind":
		c.rebind = lower == "true"
		return checkBoolean(key, lower)
	case "blockSize":
		n, err := props.ParseSize(value)
		if c.blockBytes = n; err != nil || n < 512 || n > 16<<20 || n&(n-1) != 0 {
			return invalid("parameter blockSize is %.80q: write a power of two from 512 to 16Mi, such as 16Ki", value)
		}
	default:
		if !strings.HasPrefix(key, propertyPrefix) && !strings.HasPrefix(key, sidecarPrefix) {
			return invalid("unknown parameter %.80q: a StorageClass takes pool, poolSelector, protocol, parent, sparse, blockSize, rebind, zfs/<property> and %sfstype", key, sidecarPrefix)
		}
	}
	return nil
}

func checkBoolean(key, value string) error {
	if value != "true" && value != "false" {
		return invalid(`parameter %s is %.80q: write "true" or "false"`, key, value)
	}
	return nil
}

// isThick reports whether the volume's space is reserved.
func (c class) isThick(zvol bool) bool {
	if c.sparse == nil {
		return zvol
	}
	return !*c.sparse
}

// reservedProperties would break a volume or let it out of its place. The values say what to do instead.
var reservedProperties = map[string]string{
	"mountpoint":     "the driver mounts volumes; the parameter parent chooses where they lie",
	"canmount":       "the driver mounts volumes; remove it",
	"volmode":        "the driver needs the zvol's device; remove it",
	"readonly":       "set readOnly in the pod, or use ReadOnlyMany",
	"quota":          "the claim gives the size",
	"refquota":       "the claim gives the size",
	"volsize":        "the claim gives the size",
	"refreservation": "use the parameter sparse",
	"volblocksize":   "use the parameter blockSize",
	"sharenfs":       "use the parameter protocol",
	"sharesmb":       "use the parameter protocol",
}

// parseProperties checks the zfs/<property> parameters. Whether the node's ZFS is new enough for them is for its agent to say.
func parseProperties(parameters map[string]string, zvol bool) (v1alpha1.Properties, error) {
	target := props.Filesystem
	if zvol {
		target = props.Volume
	}
	typed := v1alpha1.Properties{}
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		if name, ok := strings.CutPrefix(key, propertyPrefix); ok {
			if instead, reserved := reservedProperties[strings.ToLower(name)]; reserved {
				return nil, invalid("parameter %s cannot be set: %s", key, instead)
			}
			typed[name] = v1alpha1.StringValue(parameters[key])
		}
	}
	wanted, err := props.Parse(typed, target, zfs.V24)
	if err != nil {
		return nil, invalid("a zfs/ parameter is wrong: %v", err)
	}
	properties := v1alpha1.Properties{}
	for name, value := range wanted.Values {
		properties[name] = v1alpha1.StringValue(value)
	}
	return properties, nil
}

// parseMutable checks the parameters of a VolumeAttributesClass.
func parseMutable(parameters map[string]string, zvol bool) (v1alpha1.Properties, error) {
	for _, key := range slices.Sorted(maps.Keys(parameters)) {
		if !strings.HasPrefix(key, propertyPrefix) && !strings.HasPrefix(key, sidecarPrefix) {
			return nil, invalid("unknown parameter %.80q: a VolumeAttributesClass takes only zfs/<property>", key)
		}
	}
	return parseProperties(parameters, zvol)
}
