package cli

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// otherDriversVolume is how other CSI drivers name a claim's dataset.
var otherDriversVolume = regexp.MustCompile(`^pvc-[-0-9a-f]{36}$`)

// adoptDatasets writes a Dataset for each that has none and should, and says which it has left out.
func adoptDatasets(pool, zfsPool string, found []v1alpha1.FoundDataset, existing []v1alpha1.Dataset) (manifests []manifest, skipped []string) {
	taken, managed := takenNames{}, map[string]bool{"": true}
	for _, d := range existing {
		if taken[d.Name] = true; d.Spec.Pool == pool {
			managed[d.PathInPool()] = true
		}
	}
	var trash, copies, volumes []string
	for _, d := range found {
		below := func(parent string) bool { return strings.HasPrefix(d.Path, parent+"/") }
		switch {
		case managed[d.Path] || slices.ContainsFunc(trash, below) || slices.ContainsFunc(copies, below):
		case d.Trash != nil || strings.HasPrefix(path.Base(d.Path), ".trash-"):
			trash = append(trash, d.Path)
		case strings.HasPrefix(d.Owner, "Replication/"):
			copies = append(copies, d.Path)
		case d.Claim != nil:
			volumes = append(volumes, d.Path)
		default:
			// Exports and policies may still know it by the name that it had.
			name := taken.reserve(strings.TrimPrefix(d.Owner, "Dataset/"), objectName(pool+"-"+d.Path))
			manifests = append(manifests, adoptDataset(name, pool, zfsPool, d))
		}
	}
	note := func(paths []string, what string) {
		if len(paths) > 0 {
			skipped = append(skipped, fmt.Sprintf("left out as %s: %s", what, abbreviate(paths)))
		}
	}
	note(trash, "trash")
	note(copies, "copies of a Replication")
	note(volumes, "volumes of claims, which `kubectl zfs recover` brings back")
	return manifests, skipped
}

// describeDataset returns the Dataset of a dataset as it is, so that applying it changes no property.
func describeDataset(name, pool string, found v1alpha1.FoundDataset) *v1alpha1.Dataset {
	d := &v1alpha1.Dataset{Spec: v1alpha1.DatasetSpec{Pool: pool, Path: found.Path, Properties: asStrings(found.Properties)}}
	d.Name = name
	if v := found.Volume; v != nil {
		d.Spec.Volume = &v1alpha1.Volume{Size: v1alpha1.Size(exactSize(v.Bytes)), BlockSize: v1alpha1.BlockSize(exactSize(v.BlockBytes)), Sparse: v.Sparse}
	}
	return d
}

func adoptDataset(name, pool, zfsPool string, found v1alpha1.FoundDataset) manifest {
	d := describeDataset(name, pool, found)
	d.Spec.Adopt = true
	var comments []string
	if found.ShareNFS != "" {
		comments = append(comments,
			fmt.Sprintf("sharenfs=%s stays as it is. To have the operator share it instead, run", found.ShareNFS),
			fmt.Sprintf("zfs set sharenfs=off '%s/%s' on the node, and add nfs: {clients: [{network: NETWORK}]} to this spec.", zfsPool, found.Path))
	}
	if otherDriversVolume.MatchString(path.Base(found.Path)) {
		comments = append(comments, "This looks like a volume of another CSI driver. Drop this document while that driver manages it.")
	}
	d.Spec.Encryption, comments = adoptKey(found, comments)
	return manifest{comments, d}
}

func exactSize(bytes int64) string { return resource.NewQuantity(bytes, resource.BinarySI).String() }
