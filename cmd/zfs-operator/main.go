// Command zfs-operator runs ZFS storage servers from Kubernetes objects.
package main

import (
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

func main() {
	var verbose bool
	root := &cobra.Command{
		Use:          "zfs-operator",
		Short:        "Run ZFS storage servers from Kubernetes objects",
		SilenceUsage: true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			log := newLogger(verbose)
			ctrl.SetLogger(log)
			klog.SetLogger(log)
			cmd.SetContext(logr.NewContext(cmd.Context(), log))
		},
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.PersistentFlags().BoolVar(&verbose, "verbose", false, "also log the commands that only read")
	root.AddCommand(agentCommand(), csiNodeCommand(), managerCommand())
	if root.ExecuteContext(ctrl.SetupSignalHandler()) != nil {
		os.Exit(1)
	}
}

func newLogger(verbose bool) logr.Logger {
	level := slog.LevelInfo
	if verbose {
		level--
	}
	return logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}
