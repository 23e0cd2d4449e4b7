package tuning

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/zfs-operator/zfs-operator/internal/zfs/props"
)

const parametersDir = "sys/module/zfs/parameters"

var (
	parameterName = regexp.MustCompile(`^[a-z0-9_]{1,128}$`)
	plainText     = regexp.MustCompile(`^[[:graph:]]{1,255}$`)
	integer       = regexp.MustCompile(`^-?\d+$`)
	// A parameter such as zfs_vdev_raidz_impl lists its choices, with the one in force in brackets.
	chosen   = regexp.MustCompile(`\[(\S+)\]`)
	switches = map[string]string{"true": "1", "on": "1", "yes": "1", "y": "1", "false": "0", "off": "0", "no": "0", "n": "0"}
)

// parameter reads a parameter's value.
func (t *Tuner) parameter(name string) (string, error) {
	value, err := t.read(filepath.Join(parametersDir, name))
	if m := chosen.FindStringSubmatch(value); m != nil {
		return m[1], err
	}
	return value, err
}

func (p *pass) setParameter(name, typed string) error {
	if err := p.checkName(name); err != nil {
		return err
	}
	was, err := p.parameter(name)
	if err != nil {
		return err
	}
	value, err := normalize(name, typed, was)
	if err == nil && value != was {
		err = p.replace(name, value, was)
	}
	if err == nil {
		p.Applied.Parameters[name] = typed
	}
	return err
}

func (t *Tuner) checkName(name string) error {
	if name == arcMin || name == arcMax {
		return invalid("module parameter %s: set spec.arc.%s instead", name, strings.TrimPrefix(name, "zfs_arc_"))
	}
	if !parameterName.MatchString(name) {
		return invalid("%.70q is not the name of a module parameter: write one from /%s", name, parametersDir)
	}
	if _, err := os.Stat(filepath.Join(t.root, parametersDir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(t.root, parametersDir))
	if err != nil {
		return err
	}
	advice, least := "see /"+parametersDir, 3
	for _, entry := range entries {
		if distance := levenshtein.ComputeDistance(name, entry.Name()); distance < least {
			advice, least = "did you mean "+entry.Name()+"?", distance
		}
	}
	return invalid("this version of ZFS has no module parameter %s: %s", name, advice)
}

// normalize writes a value as the module prints it. Only the present value tells a parameter's type.
func normalize(name, typed, present string) (string, error) {
	if !plainText.MatchString(typed) {
		return "", invalid("module parameter %s: write one word or number, not %.40q", name, typed)
	}
	lower := strings.ToLower(typed)
	if digit, ok := switches[lower]; ok {
		lower = digit
	}
	switch {
	case present == "Y" || present == "N":
		if letter := map[string]string{"1": "Y", "0": "N"}[lower]; letter != "" {
			return letter, nil
		}
		return "", invalid("module parameter %s: write on or off, not %q", name, typed)
	case !integer.MatchString(present):
		return typed, nil
	}
	digits, base := lower, 10
	if hex, ok := strings.CutPrefix(lower, "0x"); ok {
		digits, base = hex, 16
	}
	if n, err := strconv.ParseUint(digits, base, 64); err == nil {
		return strconv.FormatUint(n, 10), nil
	}
	n, err := strconv.ParseInt(lower, 10, 64)
	if err != nil {
		n, err = props.ParseSize(typed)
	}
	if err != nil {
		return "", invalid("module parameter %s: write a whole number, a size such as 64M, on or off, not %q", name, typed)
	}
	return strconv.FormatInt(n, 10), nil
}

// replace writes a new value of a parameter, and puts the old one back unless ZFS takes it as it is.
func (p *pass) replace(name, value, was string) error {
	path := filepath.Join(p.root, parametersDir, name)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// The module could fail to load with a value that was never tried, and no write unsets a text again.
	if info.Mode()&0o200 == 0 || was == "" || was == "(null)" {
		return invalid("module parameter %s cannot be changed and put back while ZFS is loaded: set it in /etc/modprobe.d on the node, and reboot", name)
	}
	err = p.change(name, value, original{Value: was})
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == path {
		return invalid("ZFS refuses %s for module parameter %s (%v): see man 4 zfs", value, name, failure.Err)
	} else if err != nil {
		return err
	}
	now, err := p.parameter(name)
	if err != nil || now == value {
		return err
	}
	return errors.Join(invalid("ZFS takes %s for module parameter %s as %s: see man 4 zfs for its range", value, name, now), p.write(path, was))
}
