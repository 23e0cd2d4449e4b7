package znode

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// confined adds to an available protocol why its shares answer on other addresses than those of the spec, if they do.
func confined(support v1alpha1.ProtocolSupport, confine func() error) v1alpha1.ProtocolSupport {
	if !support.Available {
		return support
	}
	if err := confine(); err != nil {
		support.Message = "its shares answer on every address: " + err.Error()
	}
	return support
}

func (p pass) confineNFS(ctx context.Context) error {
	var addresses []netip.Addr
	for _, text := range p.znode.OnlyAddresses() {
		address, err := netip.ParseAddr(text)
		if err != nil {
			return err
		}
		addresses = append(addresses, address.Unmap())
	}
	theirs, err := p.Node.NFS.Confine(ctx, addresses)
	if theirs != "" {
		return fmt.Errorf("the kernel can limit only the whole server, and somebody else exports %s", theirs)
	}
	return err
}

func (p pass) checkSMBConfined(ctx context.Context) error {
	if len(p.znode.OnlyAddresses()) == 0 {
		return nil
	}
	can, err := p.Node.SMB.CanConfine(ctx)
	if err == nil && !can {
		return errors.New("only Samba 4.18 and later can limit one share")
	}
	return err
}
