package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/cli/ui"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
)

// trash lists the deleted datasets. It asks even a pool whose status shows none, which lags a deletion by some seconds.
func (a *app) trash(ctx context.Context, pool string) ([]onDisk, error) {
	pools, err := a.pools(ctx, pool)
	if err != nil {
		return nil, err
	}
	pools = slices.DeleteFunc(pools, func(p v1alpha1.ZPool) bool { return p.Status.GUID == "" })
	items, err := search(ctx, pools, a.inspector().Trash, func(d onDisk) bool { return d.Trash != nil })
	slices.SortStableFunc(items, func(x, y onDisk) int { return x.Trash.Expires.Compare(y.Trash.Expires.Time) })
	return items, err
}

func (a *app) trashCommand() *cobra.Command {
	var purge string
	var yes bool
	cmd := &cobra.Command{
		Use:               "trash [POOL] [--purge NAME]",
		Short:             "List the deleted Datasets and claims that can be brought back, or destroy one",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeArgs(a.poolNames),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			items, err := a.trash(ctx, optional(args, 0))
			if purge == "" {
				return errors.Join(err, a.showTrash(items, err == nil))
			} else if err != nil {
				return err
			}
			if items, err = pick(items, purge, "trash"); err != nil {
				return err
			} else if len(items) > 1 {
				return errors.New("--purge takes one item")
			}
			spec := v1alpha1.ZTaskSpec{Action: "EmptyTrash", Pool: items[0].Pool, Trash: v1alpha1.ZFSReference{Name: items[0].ZFSName}}
			return a.runTask(ctx, spec, taskOptions{yes: yes})
		}),
	}
	cmd.Flags().StringVar(&purge, "purge", "", "destroy this Dataset, claim or name in ZFS for good, after a plan")
	bindYes(cmd, &yes)
	return cmd
}

func (a *app) showTrash(items []onDisk, complete bool) error {
	return a.show(listOf(items), func() {
		table := ui.NewTable("POOL", "DATASET", "CLAIM", "USED", "EXPIRES", "MOVED TO", "REPLACED", "NAME IN ZFS")
		for _, d := range items {
			var replaced string
			if d.Trash.Replaced != nil {
				replaced = localTime(d.Trash.Replaced.Time)
			}
			table.Row(d.Pool, d.name(), d.claimName(), capacity.Format(d.UsedBytes), expiryOf(d.Trash), d.Trash.MovedTo, replaced, d.ZFSName)
		}
		if len(items) > 0 {
			a.out.Table(table)
		} else if complete {
			a.out.Line("The trash is empty.")
		}
	})
}

func expiryOf(item *v1alpha1.FoundTrash) string {
	if item.Expires.UTC().Year() >= v1alpha1.NeverYear {
		return "never"
	}
	return localTime(item.Expires.Time)
}

// pickFromTrash prefers what was deleted to what a move or a restore has left. The latter needs a new name, since the old one went with the data.
func pickFromTrash(items []onDisk, name string, o recreateOptions) ([]onDisk, error) {
	deleted := slices.DeleteFunc(slices.Clone(items), func(d onDisk) bool { return d.Trash.MovedTo != "" || d.Trash.Replaced != nil })
	if found, err := pick(deleted, name, "trash"); len(found) > 0 {
		return found, err
	}
	found, err := pick(items, name, "trash")
	if err != nil {
		return nil, err
	}
	if d := found[0]; o.name == "" && o.claim == "" || o.name == d.name() {
		if d.Trash.Replaced != nil {
			return nil, fmt.Errorf("%s is what %s was before a restore: give it a new name with --name or --claim, or run `%s`",
				d.ZFSName, d.name(), commandLine("restore", "--undo", d.name()))
		}
		return nil, fmt.Errorf("%s has moved to %s, and %s is its older data: give that a new name with --name or --claim",
			cmp.Or(d.claimName(), d.name()), d.Trash.MovedTo, d.ZFSName)
	}
	return found, nil
}

func (a *app) undeleteCommand() *cobra.Command {
	var options recreateOptions
	var pool string
	cmd := &cobra.Command{
		Use:   "undelete NAME",
		Short: "Bring a Dataset or claim back from the trash",
		Long: "Bring back a Dataset, a claim (NAMESPACE/NAME), or all claims of a namespace ('NAMESPACE/*'), which is made again too.\n" +
			"A Dataset comes back with its properties. Apply its manifest again for its shares.\n" +
			"What a move or a fail-over has left in the trash needs a new name.",
		Example: "  kubectl zfs undelete media\n  kubectl zfs undelete 'shop/*'\n  kubectl zfs undelete shop/db --claim shop/db-old",
		Args:    cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			items, err := a.trash(ctx, pool)
			if err != nil {
				return fmt.Errorf("%w\nName the pool that has it with --pool", err)
			}
			if items, err = pickFromTrash(items, args[0], options); err != nil {
				return err
			}
			return a.recreate(ctx, items, options)
		}),
	}
	options.bind(cmd)
	cmd.Flags().StringVar(&pool, "pool", "", "look only in this ZPool")
	return cmd
}
