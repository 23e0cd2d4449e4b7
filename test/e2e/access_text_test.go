//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	. "github.com/zfs-operator/zfs-operator/test/e2e/framework"
)

func TestAccessOddTextStaysText(t *testing.T) {
	t.Parallel()
	NeedClient(t)
	top := SharedPool(t).ReadyDataset(t, "odd", "")
	values := map[string]string{
		"e2e:spaces": " two  words ", "e2e:quotes": `"a" 'b' \c`, "e2e:dash": "-o mountpoint=/etc", "e2e:dots": "../..",
		"e2e:letters": "grüße 日本", "e2e:shell": "$(touch /tmp/x); `id` | a=b,c",
	}
	var properties []string
	for name, value := range values {
		properties = append(properties, fmt.Sprintf("%q: %q", name, value))
	}
	user := smbUser{Unique("odd"), `-p "it's" $x;ü`}
	d := top.Pool.DatasetAt(t, "odd", top.Path+"/-r a..b")
	d.Apply(t, "properties: {%s}, %s, %s", strings.Join(properties, ", "), OpenShare, smbShare(t, "name: A -b.. c", user))
	status := d.Ready(t).Status

	for name, value := range values {
		assert.Equal(t, "<"+value+">", Server.Sh(t, `printf '<%%s>' "$(zfs get -Hp -o value %s %s)"`, name, Quote(d.ZFSName())))
	}
	assert.Equal(t, d.Mount(t).File().Write(t), d.File().Read(t))
	assert.Contains(t, user.smbclient(t, status.SMB[0], "ls"), "sample")
	assert.Len(t, d.NFSRules(t), 1)
}

func TestAccessOddTextIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	d := SharedPool(t).NewDataset(t, "refused")
	for spec, cause := range map[string]string{
		`path: "a\nb"`:   "ZFS allows only",
		`path: "a'b"`:    "ZFS allows only",
		`path: "grüße"`:  "ZFS allows only",
		`path: "a/../b"`: "no name in a path may be",
		`path: "/etc"`:   "with none at either end",
		`nfs: {clients: [{network: "192.0.2.1(rw) *"}]}`:   "write an IP address",
		`smb: {secretName: a, name: "a]\nguest ok = yes"}`: "a share's name has only",
		`smb: {secretName: a, name: "-a"}`:                 "a share's name has only",
	} {
		assert.ErrorContains(t, TryApply(d.Manifest(spec)), cause, spec)
	}
	for _, c := range []struct{ properties, cause string }{
		{`"e2e:line": "a\nb"`, "e2e:line"},
		{`"-o:a": b`, "does not start with a dash"},
		{`compression: "lz4 -o atime=off"`, "compression"},
	} {
		d.Apply(t, "properties: {%s}", c.properties)
		d.Refused(t, v1alpha1.ReasonInvalidProperty, c.cause)
	}
	assert.False(t, d.Exists(t))
}
