package ztask

import (
	"fmt"
	"strings"

	"github.com/zfs-operator/zfs-operator/controllers/internal/outcome"
)

func count[N int | int64](n N, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

func size(bytes int64) string { return string(outcome.Usage("", bytes)) + "B" }

// abridge lists the first few names.
func abridge(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
