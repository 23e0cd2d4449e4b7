// Command image builds the product's image from the module in the current directory.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/spf13/cobra"

	"github.com/zfs-operator/zfs-operator/hack/image"
)

func main() {
	root := &cobra.Command{Use: "image", Short: "Build the zfs-operator image", SilenceUsage: true}
	root.AddCommand(&cobra.Command{
		Use: "push REGISTRY/REPOSITORY:TAG", Short: "Push it for amd64 and arm64, and print its digest", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return printResult(push(cmd.Context(), ".", args[0])) },
	}, &cobra.Command{
		Use: "save REPOSITORY FILE", Short: "Write a tarball for this architecture, and print its tag", Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return printResult(save(cmd.Context(), ".", args[0], args[1]))
		},
	})
	if root.Execute() != nil {
		os.Exit(1)
	}
}

func printResult(result string, err error) error {
	if err == nil {
		fmt.Println(result)
	}
	return err
}

func push(ctx context.Context, root, target string) (string, error) {
	// Strict, so that a forgotten registry does not mean Docker Hub.
	tag, err := name.NewTag(target, name.StrictValidation)
	if err != nil {
		return "", fmt.Errorf("%q is not REGISTRY/REPOSITORY:TAG: %w", target, err)
	}
	index, err := image.ProductIndex(ctx, root)
	if err != nil {
		return "", err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", err
	}
	digest, err := index.Digest()
	return fmt.Sprintf("%s@%s", tag, digest), err
}

func save(ctx context.Context, root, repository, file string) (string, error) {
	contents, err := image.Product(ctx, root, runtime.GOARCH)
	if err != nil {
		return "", err
	}
	return contents.WriteTarball(file, repository, "")
}
