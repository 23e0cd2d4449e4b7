package image

import (
	"archive/tar"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Busybox makes an image of a static busybox. It idles until it is told to stop,
// so it serves both as the pod sandbox and as a workload.
func Busybox(ctx context.Context, path string) (Contents, error) {
	binary, err := os.ReadFile(path)
	if err != nil {
		return Contents{}, err
	}
	applets, err := exec.CommandContext(ctx, path, "--list").Output()
	if err != nil {
		return Contents{}, fmt.Errorf("list the applets of %s: %w", path, err)
	}
	files := []file{
		{header: tar.Header{Typeflag: tar.TypeDir, Name: "bin/", Mode: 0o755}},
		{header: tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777}},
		program("bin/busybox", binary),
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			files = append(files, file{header: tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox", Mode: 0o777}})
		}
	}
	return Contents{
		arch: runtime.GOARCH,
		config: v1.Config{
			Env: []string{"PATH=/bin"},
			Cmd: []string{"/bin/sh", "-c", "trap 'exit 0' TERM INT; sleep 2147483647 & wait"},
		},
		files: files,
	}, nil
}
