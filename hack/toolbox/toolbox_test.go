package toolbox

import (
	"archive/tar"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyThePinnedMinorIsTakenFromPath(t *testing.T) {
	path := t.TempDir()
	t.Setenv("PATH", path)
	for name, version := range map[string]string{"kubectl": "Client Version: v1.34.9\nKustomize Version: v5.7.1", "kubelet": "Kubernetes v1.3.4"} {
		require.NoError(t, os.WriteFile(filepath.Join(path, name), []byte("#!/bin/sh\necho '"+version+"'\n"), 0o755))
	}
	tools := []tool{{name: "kubectl", version: "1.34.3"}, {name: "kubelet", version: "1.34.3"}, {name: "helm", version: "4.2.0"}}
	dir := t.TempDir()
	require.Equal(t, tools[1:], copyFromPath(t.Context(), tools, dir))
	require.FileExists(t, filepath.Join(dir, "kubectl"))
}

func TestDownload(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/plain", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("plain")) })
	mux.HandleFunc("/archive", func(w http.ResponseWriter, _ *http.Request) {
		zipped := gzip.NewWriter(w)
		archive := tar.NewWriter(zipped)
		for _, name := range []string{"dir/LICENSE", "dir/tool"} {
			_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(name))})
			_, _ = archive.Write([]byte(name))
		}
		_ = archive.Close()
		_ = zipped.Close()
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	for _, c := range []struct{ name, path, member, want, wantErr string }{
		{name: "a bare binary", path: "/plain", want: "plain"},
		{name: "a member of an archive", path: "/archive", member: "dir/tool", want: "dir/tool"},
		{name: "a missing member", path: "/archive", member: "tool", wantErr: "look for tool"},
		{name: "an error page", path: "/gone", wantErr: "404"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			err := download(t.Context(), tool{name: "tool", url: server.URL + c.path, member: c.member}, dir)
			if c.wantErr != "" {
				require.ErrorContains(t, err, c.wantErr)
				return
			}
			require.NoError(t, err)
			got, err := os.ReadFile(filepath.Join(dir, "tool"))
			require.NoError(t, err)
			require.Equal(t, c.want, string(got))
		})
	}
}
