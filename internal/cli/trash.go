package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/cli/ui"
	"github.com/zfs-operator/zfs-operator/internal/layout/capacity"
)

// onDisk is a dataset that may have no object.
type onDisk struct {
	Pool    string `json:"pool"`
	ZFSName string `json:"zfsName"`
	v1alpha1.FoundDataset
}

// name is that of the Dataset that it was.
func (d onDisk) name() string { return strings.TrimPrefix(d.Owner, "Dataset/") }

func (d onDisk) claimName() string {
	if d.Claim == nil {
		return ""
	}
	return claimName(d.Claim.Namespace, d.Claim.Name, "")
}

func (d onDisk) claimBytes() int64 { return cmp.Or(d.Claim, &v1alpha1.FoundClaim{}).Bytes }

// pick returns what a name stands for: one dataset, or with NAMESPACE/* one for each claim of the namespace.
func pick(all []onDisk, name, lister string) ([]onDisk, error) {
	namespace, many := strings.CutSuffix(name, "/*")
	found := slices.DeleteFunc(slices.Clone(all), func(d onDisk) bool {
		return name != d.ZFSName && name != d.name() && name != d.claimName() && (!many || path.Dir(d.claimName()) != namespace)
	})
	if len(found) == 0 {
		return nil, fmt.Errorf("`kubectl zfs %s` lists nothing by the name %s", lister, name)
	}
	return found, checkDistinct(found)
}

func checkDistinct(datasets []onDisk) error {
	first := map[string]onDisk{}
	for _, d := range datasets {
		key := cmp.Or(d.claimName(), d.name())
		if other, twice := first[key]; twice {
			return fmt.Errorf("%s has been several datasets: name the one that you mean, such as %s or %s", key, other.ZFSName, d.ZFSName)
		}
		first[key] = d
	}
	return nil
}

// datasetLister is the method Datasets or Volumes of an inspect.Client.
type datasetLister func(ctx context.Context, pool string) ([]v1alpha1.FoundDataset, error)

// search asks each pool that could have something. What the others have is returned with the error of one that cannot answer.
func search(ctx context.Context, pools []v1alpha1.ZPool, list datasetLister, match func(onDisk) bool) (all []onDisk, err error) {
	for _, pool := range pools {
		found, inspectErr := list(ctx, pool.Name)
		if inspectErr != nil {
			err = errors.Join(err, fmt.Errorf("ZPool %s cannot be searched: %w", pool.Name, inspectErr))
		}
		for _, d := range found {
			if one := (onDisk{pool.Name, pool.ZFSName() + "/" + d.Path, d}); match(one) {
				all = append(all, one)
			}
		}
	}
	return all, err
}

// trash asks even a pool whose status shows none, which lags a deletion by some seconds.
func (a *app) trash(ctx context.Context, pool string) ([]onDisk, error) {
	pools, err := a.pools(ctx, pool)
	if err != nil {
		return nil, err
	}
	pools = slices.DeleteFunc(pools, func(p v1alpha1.ZPool) bool { return p.Status.GUID == "" })
	items, err := search(ctx, pools, a.inspector().Datasets, func(d onDisk) bool { return d.Trash != nil })
	slices.SortStableFunc(items, func(x, y onDisk) int { return x.Trash.Expires.Compare(y.Trash.Expires.Time) })
	return items, err
}

func (a *app) trashCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "trash [POOL]",
		Short:             "List the deleted Datasets and claims that can be brought back",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeArgs(a.poolNames),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			items, err := a.trash(ctx, optional(args, 0))
			return errors.Join(err, a.show(listOf(items), func() {
				table := ui.NewTable("POOL", "DATASET", "CLAIM", "USED", "EXPIRES", "NAME IN ZFS")
				for _, d := range items {
					table.Row(d.Pool, d.name(), d.claimName(), capacity.Format(d.UsedBytes), localTime(d.Trash.Expires.Time), d.ZFSName)
				}
				if len(items) > 0 {
					a.out.Table(table)
				} else if err == nil {
					a.out.Line("The trash is empty.")
				}
			}))
		}),
	}
}

func (a *app) undeleteCommand() *cobra.Command {
	var options recreateOptions
	var pool string
	cmd := &cobra.Command{
		Use:   "undelete NAME",
		Short: "Bring a Dataset or claim back from the trash",
		Long: "Bring back a Dataset, a claim (NAMESPACE/NAME), or all claims of a namespace ('NAMESPACE/*'), which is made again too.\n" +
			"A Dataset comes back with its properties. Apply its manifest again for its shares.",
		Example: "  kubectl zfs undelete media\n  kubectl zfs undelete 'shop/*'\n  kubectl zfs undelete shop/db --claim shop/db-old",
		Args:    cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, args []string) error {
			items, err := a.trash(ctx, pool)
			if err != nil {
				return fmt.Errorf("%w\nName the pool that has it with --pool", err)
			}
			if items, err = pick(items, args[0], "trash"); err != nil {
				return err
			}
			return a.recreate(ctx, items, options)
		}),
	}
	options.bind(cmd)
	cmd.Flags().StringVar(&pool, "pool", "", "look only in this ZPool")
	return cmd
}

// recreate makes the objects of datasets that are in the trash or have none. It checks them all before it creates any.
func (a *app) recreate(ctx context.Context, datasets []onDisk, o recreateOptions) error {
	if len(datasets) > 1 && (o.name != "" || o.claim != "") {
		return errors.New("--name and --claim name one dataset, and this stands for several")
	}
	var all []client.Object
	for _, found := range datasets {
		d := datasetOf(cmp.Or(o.name, found.name()), found.Pool, found.FoundDataset)
		if found.Trash != nil {
			d.Spec.Path, d.Spec.Source = found.Trash.From, &v1alpha1.DatasetSource{Trash: v1alpha1.ZFSReference{Name: found.ZFSName}}
		}
		if o.name != "" {
			d.Spec.Path = path.Join(path.Dir(d.Spec.Path), o.name)
		}
		objects, err := a.withClaimObjects(ctx, d, found.claimBytes(), o)
		if err != nil {
			return err
		}
		all = append(all, slices.DeleteFunc(objects, func(obj client.Object) bool {
			_, isNamespace := obj.(*corev1.Namespace)
			return isNamespace && slices.ContainsFunc(all, func(earlier client.Object) bool { return reflect.DeepEqual(earlier, obj) })
		})...)
	}
	return a.createObjects(ctx, o, all...)
}
