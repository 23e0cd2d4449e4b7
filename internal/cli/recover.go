package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/cli/ui"
	"github.com/zfs-operator/zfs-operator/internal/csi/attach"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
)

func (a *app) recoverCommand() *cobra.Command {
	options := recreateOptions{volumeOnly: true}
	var all bool
	var pool string
	cmd := &cobra.Command{
		Use:   "recover [NAME]",
		Short: "List the volumes that no PersistentVolume owns, and write theirs",
		Long: "List the volumes that no PersistentVolume owns, as after the loss of a cluster.\n" +
			"With a name, 'NAMESPACE/*' or --all, write their PersistentVolumes, each reserved for its claim. Apply the claims afterwards.",
		Example: "  kubectl zfs recover\n  kubectl zfs recover --all\n  kubectl zfs recover shop/db --dry-run",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			volumes, err := a.orphanedVolumes(ctx, pool)
			switch {
			case len(args) == 0 && !all:
				return errors.Join(err, a.show(listOf(volumes), func() { a.printOrphans(volumes, err == nil) }))
			case err != nil:
				return errors.Join(err, errors.New("to go on without it, name another with --pool"))
			case len(args) > 0:
				volumes, err = pick(volumes, args[0], "recover")
			default:
				err = checkDistinct(volumes)
			}
			if err != nil {
				return err
			}
			return a.recreate(ctx, volumes, options)
		}),
	}
	options.bindVolume(cmd)
	cmd.Flags().StringVar(&options.claim, "claim", "", "reserve the volume for this NAMESPACE/NAME instead")
	cmd.Flags().BoolVar(&all, "all", false, "write the PersistentVolumes of all")
	cmd.Flags().StringVar(&pool, "pool", "", "look only in this ZPool")
	return cmd
}

func (a *app) orphanedVolumes(ctx context.Context, pool string) ([]onDisk, error) {
	var volumes corev1.PersistentVolumeList
	var datasets v1alpha1.DatasetList
	pools, err := a.pools(ctx, pool)
	if err := errors.Join(err, a.api.List(ctx, &volumes), a.api.List(ctx, &datasets)); err != nil {
		return nil, err
	}
	owned := map[string]bool{}
	for _, pv := range volumes.Items {
		if dataset, ours := attach.VolumeHandle(&pv.Spec); ours {
			owned[dataset] = true
		}
	}
	return search(ctx, pools, a.inspector().Volumes, func(d onDisk) bool {
		// One that was taken up as a plain Dataset is that one's.
		return d.Trash == nil && d.Owner != "" && !owned[d.name()] &&
			!slices.ContainsFunc(datasets.Items, func(obj v1alpha1.Dataset) bool { return obj.Name == d.name() && obj.Spec.Claim == nil })
	})
}

func (a *app) printOrphans(volumes []onDisk, complete bool) {
	table := ui.NewTable("CLAIM", "CLASS", "PROTOCOL", "SIZE", "USED", "NAME IN ZFS")
	for _, d := range volumes {
		table.Row(d.claimName(), d.Claim.StorageClass, string(d.Claim.Protocol), capacity.Format(d.Claim.Bytes), capacity.Format(d.UsedBytes), d.ZFSName)
	}
	if len(volumes) > 0 {
		a.out.Table(table)
		a.out.Printf("\nTo write their PersistentVolumes:\n  %s\n", commandLine("recover", "--all"))
	} else if complete {
		a.out.Line("Every volume has its PersistentVolume.")
	}
}
