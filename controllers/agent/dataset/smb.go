package dataset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/controllers/agent/internal/base"
	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
	"github.com/zfs-operator/zfs-operator/internal/node/pool"
	"github.com/zfs-operator/zfs-operator/internal/serve/smb"
	"github.com/zfs-operator/zfs-operator/internal/zfs"
)

// shareBySMB takes a mounted filesystem, unless the spec has no share. After a bad edit the share stays for those whom it still admits.
func (p *pass) shareBySMB(ctx context.Context, n childMounts) error {
	d, spec := n.top, p.obj.Spec.SMB
	if spec == nil {
		return p.withdrawSMB(ctx)
	}
	users, err := p.smbUsers(ctx, spec)
	if err != nil {
		return err
	}
	if err := p.checkUsersAgree(ctx, users); err != nil {
		return err
	}
	share := smb.Share{
		Owner: p.obj.Name, Dataset: d.Name, Path: d.Mountpoint, Name: p.obj.SMBName(), Users: users,
		TimeMachine: spec.TimeMachine, PrivateFolders: spec.PrivateFolders, SyncOnRequest: pool.SyncIsChosen(d), NativeNames: p.hasNativeNames(ctx, d),
		// Time Machine needs leases, and nothing but itself writes to its backups.
		Cached: spec.TimeMachine && p.obj.Spec.NFS == nil && len(p.attachments) == 0,
	}
	shown := n.shown(spec.Children)
	share.Hides = len(shown) < len(n.inside)
	for _, c := range shown {
		share.Children = append(share.Children, smb.Child{Dataset: c.Name, Path: c.Mountpoint})
	}
	addresses, confining, err := p.Addresses(ctx)
	if err != nil {
		return err
	} else if confining {
		share.Addresses = addresses
	}
	if share.UID, share.GID, err = p.smbIdentity(ctx, d, users); err != nil {
		return err
	}
	if err := p.Node.SMB.Serve(ctx, share); err != nil {
		return p.unlessUnmounted(ctx, d, err)
	}
	p.sharedBySMB = true
	p.obj.Status.SMB = nil
	for _, address := range addresses {
		p.obj.Status.SMB = append(p.obj.Status.SMB, "//"+address+"/"+share.Name)
	}
	return nil
}

// hasNativeNames decides once for each filesystem how its names are stored, since a change would put files out of reach.
func (p *pass) hasNativeNames(ctx context.Context, d *zfs.Dataset) bool {
	const native, private = "native", "private"
	if encoding := d.Local[zfs.MarkSMBNames]; encoding != "" {
		return encoding == native
	}
	encoding := native
	if smb.MayHavePrivateNames(d.Mountpoint) {
		encoding = private
	}
	_, err := p.Pool.SetProperties(ctx, d, zfs.Properties{zfs.MarkSMBNames: encoding})
	p.noteFailures(err)
	return encoding == native
}

// smbUsers returns a share's users with their passwords, in a stable order.
func (p *pass) smbUsers(ctx context.Context, spec *v1alpha1.SMBShare) ([]smb.User, error) {
	secret, err := p.Secret(ctx, spec.SecretName, "a key for each user, whose value is the password")
	if err != nil {
		return nil, err
	}
	bad := func(format string, args ...any) error {
		return outcome.Stall(v1alpha1.ReasonBadSecret, "Secret "+spec.SecretName+": "+fmt.Sprintf(format, args...))
	}
	passwords := map[string]string{}
	for key, value := range secret.Data {
		name := strings.ToLower(key)
		if _, twice := passwords[name]; twice {
			return nil, bad("it has %s twice, and SMB ignores the letter case of names: keep one", name)
		}
		// A password from a file or from echo ends with a line break.
		passwords[name] = strings.TrimRight(string(value), "\r\n")
	}
	listed := spec.Users
	if len(listed) == 0 {
		for _, name := range slices.Sorted(maps.Keys(passwords)) {
			listed = append(listed, v1alpha1.SMBUser{Name: name})
		}
	}
	if len(listed) == 0 || len(listed) > smb.MaxUsers {
		return nil, bad("it has %d keys, and a share has 1 to %d users: add a user, or name some in spec.smb.users", len(listed), smb.MaxUsers)
	}
	var users []smb.User
	for _, entry := range listed {
		u := smb.User{Name: strings.ToLower(entry.Name), UID: uint32(entry.UID), ReadOnly: entry.ReadOnly || spec.ReadOnly}
		var known bool
		if u.Password, known = passwords[u.Name]; !known {
			return nil, bad("it has no key %q: add that user's password, or correct spec.smb.users", u.Name)
		}
		if slices.ContainsFunc(users, func(earlier smb.User) bool { return earlier.Name == u.Name }) {
			return nil, outcome.Stall(v1alpha1.ReasonInvalidClient, fmt.Sprintf("spec.smb.users names %s twice: keep one", u.Name))
		}
		if err := u.Validate(); err != nil {
			return nil, bad("%v", err)
		}
		users = append(users, u)
	}
	return users, nil
}

// checkUsersAgree keeps one share's password from opening another, since a node has one password and one uid for each name.
// A share that admits the user already keeps them. Between two that do not yet, the older wins.
func (p *pass) checkUsersAgree(ctx context.Context, users []smb.User) error {
	var others v1alpha1.DatasetList
	if err := p.Client.List(ctx, &others, client.MatchingFields{bySMB: "true"}, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	shares, err := p.Node.SMB.List()
	if err != nil {
		return err
	}
	served := map[string]smb.Share{}
	for _, share := range shares {
		served[share.Owner] = share
	}
	for i := range others.Items {
		other := &others.Items[i]
		if other.Name == p.obj.Name || (other.Spec.SMB.SecretName == p.obj.Spec.SMB.SecretName && slices.Equal(other.Spec.SMB.Users, p.obj.Spec.SMB.Users)) {
			continue
		}
		var theirs []smb.User
		for _, u := range users {
			held := served[other.Name].Admits(u.Name)
			if !held && (served[p.obj.Name].Admits(u.Name) || !base.Precedes(other, p.obj)) {
				continue
			}
			if theirs == nil {
				// A share whose Secret is at fault reports that itself.
				theirs, _ = p.smbUsers(ctx, other.Spec.SMB)
			}
			at := slices.IndexFunc(theirs, func(t smb.User) bool { return t.Name == u.Name })
			var problem string
			switch {
			case at >= 0 && (theirs[at].Password != u.Password || theirs[at].UID != 0 && u.UID != 0 && theirs[at].UID != u.UID):
				problem = "gives the user %s another password or uid: make them agree, or choose another name"
			case at < 0 && held && other.Spec.SMB.SecretName != p.obj.Spec.SMB.SecretName:
				problem = "admits the user %s with a password that cannot be compared: see its status, or use the same Secret"
			default:
				continue
			}
			return outcome.Stall(v1alpha1.ReasonConflict, fmt.Sprintf("Dataset %s on this node "+problem, other.Name, u.Name)).After(base.HostRecheck)
		}
	}
	return nil
}

// smbIdentity returns the ids that all users act as: those of the top directory, and never root's.
// A directory that is still as ZFS made it is first given an owner, or nobody could write.
func (p *pass) smbIdentity(ctx context.Context, d *zfs.Dataset, users []smb.User) (uid, gid uint32, err error) {
	var top unix.Stat_t
	if err := unix.Lstat(d.Mountpoint, &top); err != nil {
		return 0, 0, p.unlessUnmounted(ctx, d, fmt.Errorf("stat %s: %w", d.Mountpoint, err))
	}
	writable := slices.ContainsFunc(users, func(u smb.User) bool { return !u.ReadOnly })
	if writable && p.obj.Spec.Owner == nil && top.Uid == 0 && top.Gid == 0 && top.Mode&modeBits == 0o755 {
		top.Uid, top.Gid = smb.DefaultID, smb.DefaultID
		// A read-only filesystem needs no owner.
		if err := p.chown(ctx, d, smb.DefaultID, smb.DefaultID, 0o775); !errors.Is(err, unix.EROFS) {
			p.noteFailures(err)
		}
	}
	if slices.ContainsFunc(users, func(u smb.User) bool { return u.UID != 0 }) {
		return 0, top.Gid, nil
	}
	if top.Uid == 0 {
		return smb.DefaultID, top.Gid, nil
	}
	return top.Uid, top.Gid, nil
}
