// Command kubectl-zfs is the kubectl plugin of zfs-operator.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/zfs-operator/zfs-operator/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C ends the cleaning up that the first began.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr))
}
