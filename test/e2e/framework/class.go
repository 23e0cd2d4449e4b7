//go:build e2e

package framework

import (
	"fmt"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

// Class is a StorageClass. Its Parameters and Fields are entries of YAML flow mappings.
type Class struct {
	Name               string
	Provisioner        string
	Protocol           v1alpha1.Protocol
	Parameters, Fields string
}

// Class describes a class of the pool that binds at once, and whose volumes take no space until they are written.
func (p Pool) Class(via v1alpha1.Protocol) Class { return p.ThickClass(via).With(`sparse: "true"`) }

// ThickClass describes a class of the pool that does not set sparse.
func (p Pool) ThickClass(via v1alpha1.Protocol) Class {
	return Class{Name: Unique(string(via)), Provisioner: Driver, Protocol: via, Parameters: fmt.Sprintf("pool: %s, protocol: %s", p.Name, via)}
}

// With returns the class with further parameters.
func (c Class) With(parameters string) Class {
	c.Parameters += ", " + parameters
	return c
}

// Late returns the class with a binding that waits for the first pod.
func (c Class) Late() Class {
	c.Fields = "volumeBindingMode: WaitForFirstConsumer"
	return c
}

// String returns kind/name, as kubectl takes it.
func (c Class) String() string { return "storageclass/" + c.Name }

// Manifest returns the object as YAML.
func (c Class) Manifest() string {
	return fmt.Sprintf("apiVersion: storage.k8s.io/v1\nkind: StorageClass\nmetadata: {name: %s}\nprovisioner: %s\n"+
		"allowVolumeExpansion: true\nparameters: {%s}\n%s\n", c.Name, c.Provisioner, c.Parameters, c.Fields)
}
