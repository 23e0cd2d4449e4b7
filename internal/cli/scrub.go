package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
)

func (a *app) scrubCommand() *cobra.Command {
	var options taskOptions
	var pause bool
	cmd := &cobra.Command{
		Use:               "scrub POOL",
		Short:             "Scrub a pool, or pause its scrub",
		Long:              "Start a scrub, resume a paused one or join the running one, and follow it. Ctrl-C leaves it running.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeArgs(a.poolNames),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			pool, err := a.pool(ctx, args[0])
			if err != nil {
				return err
			}
			spec := v1alpha1.ZTaskSpec{Action: "Scrub", Pool: pool.Name}
			if pause {
				spec.Action = "PauseScrub"
			}
			return a.runTask(ctx, spec, options)
		}),
	}
	cmd.Flags().BoolVar(&pause, "pause", false, "pause the running scrub")
	options.bindNoWait(cmd)
	return cmd
}
