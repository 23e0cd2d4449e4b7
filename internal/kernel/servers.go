package kernel

import (
	"errors"
	"os/exec"
)

// CheckSamba returns nil if the host has an SMB server, or else what to install.
func CheckSamba() error {
	if _, err := exec.LookPath("smbd"); err != nil {
		return errors.New("the host has no smbd: install the package samba")
	}
	return nil
}
