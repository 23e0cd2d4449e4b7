package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// completionTimeout keeps a cluster that is out of reach from freezing the shell.
const completionTimeout = 5 * time.Second

// suggester lists the values of one argument, given those before it.
type suggester func(ctx context.Context, args []string) ([]string, error)

// completeArgs completes each argument from its suggester, which may use the cluster.
func (a *app) completeArgs(suggesters ...suggester) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(suggesters) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(suggesters[len(args)])(cmd, args, typed)
	}
}

func (a *app) complete(suggest suggester) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if a.connect() != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		names, err := suggest(ctx, args)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == "" || !strings.HasPrefix(name, typed) })
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

func (a *app) poolNames(ctx context.Context, _ []string) (names []string, err error) {
	pools, err := a.pools(ctx, "")
	for _, pool := range pools {
		names = append(names, pool.Name)
	}
	return names, err
}

func (a *app) nodeNames(ctx context.Context, _ []string) (names []string, err error) {
	nodes, err := a.nodes(ctx, "")
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names, err
}
