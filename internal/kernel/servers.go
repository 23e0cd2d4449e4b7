package kernel

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// CheckSamba returns nil if the host has an SMB server, or else what to install.
func CheckSamba() error {
	if _, err := exec.LookPath("smbd"); err != nil {
		return errors.New("the host has no smbd: install the package samba")
	}
	return nil
}

// CheckNVMeTarget returns nil if the kernel can serve NVMe/TCP, or else what to install.
func CheckNVMeTarget() error {
	missing, err := MissingModules("nvmet", "nvmet_tcp")
	if len(missing) > 0 {
		return fmt.Errorf("the kernel lacks %s: install its extra modules (linux-modules-extra on Ubuntu)", strings.Join(missing, " and "))
	}
	return err
}
