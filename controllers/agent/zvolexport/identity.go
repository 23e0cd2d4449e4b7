package zvolexport

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/google/uuid"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

const (
	authority = "2026-12.io.zfs-operator"
	// maxNamePart leaves room in a target's 223 bytes for the prefix and the GUID.
	maxNamePart = 128
)

// identity is what initiators recognise a disk by.
type identity struct {
	target, serial string
	lun            int
}

// baseIdentity returns the one stored in the zvol's marks. Failing that it derives one from the zvol's GUID:
// a clone then differs, and a crash before it is stored changes nothing. The form is iqn or nqn.
func baseIdentity(form string, export *v1alpha1.ZVolExport, zvol *zfs.Dataset, targetMark, serialMark string) identity {
	guid, _ := strconv.ParseUint(zvol.GUID, 10, 64)
	return identity{
		target: cmp.Or(zvol.Local[targetMark], fmt.Sprintf("%s.%s:%.*s-%016x", form, authority, maxNamePart, export.Name, guid)),
		serial: cmp.Or(zvol.Local[serialMark], uuid.NewSHA1(uuid.NameSpaceOID, []byte(zvol.GUID)).String()),
	}
}
