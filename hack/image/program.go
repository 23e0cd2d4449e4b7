package image

import (
	"os"
	"path/filepath"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Program makes an image that runs one static program, built for this machine.
func Program(path string) (Contents, error) {
	binary, err := os.ReadFile(path)
	if err != nil {
		return Contents{}, err
	}
	name := filepath.Base(path)
	return Contents{
		arch:   runtime.GOARCH,
		config: v1.Config{Entrypoint: []string{"/" + name}},
		files:  []file{program(name, binary)},
	}, nil
}
