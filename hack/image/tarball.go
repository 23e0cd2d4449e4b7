package image

import (
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// WriteTarball writes an archive for `ctr images import` and returns its tag. An empty tag is derived
// from the content. The layer is not compressed: under emulation, inflating costs more than copying.
func (c Contents) WriteTarball(path, repository, tag string) (string, error) {
	layer, err := c.tar()
	if err != nil {
		return "", err
	}
	img, err := c.withLayer(static.NewLayer(layer, types.DockerUncompressedLayer))
	if err != nil {
		return "", err
	}
	if tag == "" {
		id, err := img.ConfigName()
		if err != nil {
			return "", err
		}
		// The prefix keeps Helm from reading an all-digit tag as a number.
		tag = "sha-" + id.Hex[:12]
	}
	ref, err := name.NewTag(repository + ":" + tag)
	if err != nil {
		return "", err
	}
	return tag, tarball.WriteToFile(path, ref, img)
}
