package controller

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const (
	maxObjectName = 63
	// maxVolumeName leaves room in a ZFS name for a snapshot's, and for what the trash adds.
	maxVolumeName = zfs.MaxNameLength - len("@") - maxObjectName - 32
	shortUID      = 8
)

var (
	notInName = regexp.MustCompile(`[^a-z0-9]+`)
	claimUID  = regexp.MustCompile(`-([0-9a-f]{8})(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// objectName is the name of the object for a request's name, which may be any string.
func objectName(name string) string {
	if len(name) <= maxObjectName && len(validation.IsDNS1123Subdomain(name)) == 0 {
		return name
	}
	hash := digest(name)[:16]
	readable := notInName.ReplaceAllString(strings.ToLower(name), "-")
	return strings.TrimLeft(cut(readable, maxObjectName-len(hash)-1)+"-"+hash, "-")
}

// volumePath is where a volume lies in its pool. The short uid keeps it unique however much of the rest is cut.
func volumePath(pool, parent, id string, claim v1alpha1.Claim) (string, error) {
	// Only Kubernetes never uses a name twice. At its old path, a new volume would get the deleted one's data from the trash.
	uid := digest(rand.Text())[:shortUID]
	if m := claimUID.FindStringSubmatch(id); m != nil {
		uid = m[1]
	}
	readable := id
	if claim.Name != "" {
		readable = claim.Namespace + "_" + claim.Name
	}
	room := maxVolumeName - len(pool+"/"+parent+"/_"+uid)
	if room < 1 {
		return "", invalid("%s/%s leaves no room for the names of volumes and snapshots: shorten the parameter parent by at least %d bytes", pool, parent, 1-room)
	}
	return parent + "/" + cut(readable, room) + "_" + uid, nil
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func cut(text string, length int) string { return text[:min(len(text), length)] }
