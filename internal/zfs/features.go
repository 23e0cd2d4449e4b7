package zfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// compatibilityDirs hold the lists of features that the property compatibility names, in the order of search.
var compatibilityDirs = []string{"/etc/zfs/compatibility.d", "/usr/share/zfs/compatibility.d"}

// optIn are the features that zpool upgrade leaves disabled.
var optIn = []string{"dynamic_gang_header"}

// HasFeature reports whether a feature is enabled or active.
func (p *Pool) HasFeature(name string) bool {
	state := p.Properties["feature@"+name]
	return state == "enabled" || state == "active"
}

// Upgradable lists the features that Upgrade would enable: those that are disabled, and that compatibility allows.
func (p *Pool) Upgradable() ([]string, error) {
	var features []string
	for _, property := range slices.Sorted(maps.Keys(p.Properties)) {
		if name, ok := strings.CutPrefix(property, "feature@"); ok && p.Properties[property] == "disabled" && !slices.Contains(optIn, name) {
			features = append(features, name)
		}
	}
	switch p.Properties["compatibility"] {
	case "", "off":
		return features, nil
	case "legacy":
		return nil, nil
	}
	for file := range strings.SplitSeq(p.Properties["compatibility"], ",") {
		allowed, err := readCompatibility(file)
		if err != nil {
			return nil, fmt.Errorf("the pool's property compatibility: %w", err)
		}
		features = slices.DeleteFunc(features, func(name string) bool { return !slices.Contains(allowed, name) })
	}
	return features, nil
}

func readCompatibility(file string) (features []string, err error) {
	var data []byte
	for _, dir := range compatibilityDirs {
		if filepath.IsAbs(file) {
			dir = "/"
		}
		if data, err = os.ReadFile(filepath.Join(dir, file)); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	for line := range strings.Lines(string(data)) {
		line, _, _ = strings.Cut(line, "#")
		features = append(features, strings.Fields(strings.ReplaceAll(line, ",", " "))...)
	}
	return features, err
}

// Upgrade enables the Upgradable features. That cannot be undone.
func (c *Client) Upgrade(ctx context.Context, pool string) error {
	return c.do(ctx, pool, slow(change("zpool", "upgrade", pool)))
}
