package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/zfs-operator/zfs-operator/hack/vmlab"
)

func clientCommands(lab *vmlab.Lab) []*cobra.Command {
	ssh := passThrough("ssh NODE [COMMAND]", "Run a command in a root shell on a node", func(ctx context.Context, args ...string) *exec.Cmd {
		return lab.SSH(ctx, vmlab.Node(args[0]), strings.Join(args[1:], " "))
	})
	ssh.Args = cobra.MinimumNArgs(1)
	return []*cobra.Command{
		ssh,
		passThrough("kubectl ...", "Run kubectl against the lab", lab.Kubectl),
		passThrough("helm ...", "Run helm against the lab", lab.Helm),
		action("kubeconfig", "Print the path of the lab's kubeconfig", func(context.Context) error {
			_, err := fmt.Println(lab.Kubeconfig())
			return err
		}),
	}
}

// passThrough replaces this process, so that streams, signals and the exit code are the client's own.
func passThrough(use, short string, client func(context.Context, ...string) *exec.Cmd) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			c := client(cmd.Context(), args...)
			if c.Err != nil {
				return c.Err
			}
			return syscall.Exec(c.Path, c.Args, c.Environ())
		},
	}
}
