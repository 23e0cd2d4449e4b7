package props

import (
	"errors"
	"fmt"
	"math/big"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const none = "none"

// switches are the other words for on and off. YAML turns an unquoted on or off into a boolean.
var switches = map[string]string{"true": "on", "yes": "on", "false": "off", "no": "off"}

// oneOf takes any of the values, in any letter case. "a=b" takes a as another name for b, which ZFS prints.
func oneOf(values ...string) func(string) (string, error) {
	return func(typed string) (string, error) {
		if word, ok := switches[strings.ToLower(typed)]; ok {
			typed = word
		}
		var offered []string
		for _, value := range values {
			name, meaning, alias := strings.Cut(value, "=")
			if !alias {
				meaning, offered = name, append(offered, name)
			}
			if strings.EqualFold(name, typed) {
				return meaning, nil
			}
		}
		const most = 12
		if len(offered) > most {
			offered = append(offered[:most], "...")
		}
		return "", fmt.Errorf("use one of %s", strings.Join(offered, ", "))
	}
}

var sizePattern = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?) ?(?:([kmgtpe])i?)?b?$`)

// ParseSize reads a size as ZFS means it: every unit is binary.
func ParseSize(typed string) (int64, error) {
	m := sizePattern.FindStringSubmatch(strings.ToLower(typed))
	if m == nil {
		return 0, errors.New("write a size such as 128K, 1M or 2Ti")
	}
	number, _ := new(big.Rat).SetString(m[1]) // the pattern admits only decimals
	shift := uint(0)
	if m[2] != "" {
		shift = 10 * uint(1+strings.Index("kmgtpe", m[2]))
	}
	size := new(big.Int).Lsh(number.Num(), shift)
	if size.Quo(size, number.Denom()); !size.IsInt64() {
		return 0, errors.New("write a size below 8E")
	}
	return size.Int64(), nil
}

func isNone(typed string) bool {
	return slices.Contains([]string{none, "off", "false"}, strings.ToLower(typed))
}

func sizeOrNone(typed string) (string, error) {
	if isNone(typed) {
		return none, nil
	}
	size, err := ParseSize(typed)
	if err != nil {
		return "", fmt.Errorf("%w, or none", err)
	}
	if size == 0 {
		return none, nil
	}
	return strconv.FormatInt(size, 10), nil
}

func refReservation(typed string) (string, error) {
	if strings.EqualFold(typed, "auto") {
		return "auto", nil
	}
	return sizeOrNone(typed)
}

func countOrNone(typed string) (string, error) {
	// 2.1 prints an unset limit as the largest number.
	if isNone(typed) || typed == "18446744073709551615" {
		return none, nil
	}
	count, err := strconv.ParseUint(typed, 10, 63)
	if err != nil {
		return "", errors.New("write a whole number, or none")
	}
	return strconv.FormatUint(count, 10), nil
}

func blockSize(typed string) (string, error) {
	size, err := ParseSize(typed)
	if err != nil || size < 512 || size > 16<<20 || size&(size-1) != 0 {
		return "", errors.New("write a power of two from 512 to 16M, such as 128K")
	}
	return strconv.FormatInt(size, 10), nil
}

func smallBlocks(typed string) (string, error) {
	if size, err := sizeOrNone(typed); err == nil && size == none {
		return "0", nil
	}
	return blockSize(typed)
}

func dnodeSize(typed string) (string, error) {
	if size, err := ParseSize(typed); err == nil && size%1024 == 0 {
		typed = fmt.Sprintf("%dk", size/1024)
	}
	return oneOf("legacy", "auto", "1k", "2k", "4k", "8k", "16k")(typed)
}

func mountpoint(typed string) (string, error) {
	if word, err := oneOf(none, "legacy")(typed); err == nil {
		return word, nil
	}
	if !path.IsAbs(typed) || slices.Contains(strings.Split(typed, "/"), "..") || len(typed) > 1023 {
		return "", errors.New(`write an absolute path of at most 1023 bytes without "..", or none or legacy`)
	}
	return path.Clean(typed), nil
}

func matching(pattern, advice string) func(string) (string, error) {
	re := regexp.MustCompile(pattern)
	return func(typed string) (string, error) {
		if !re.MatchString(typed) {
			return "", errors.New(advice)
		}
		return typed, nil
	}
}

var (
	comment         = matching(`^[ -~]{1,32}$`, "write at most 32 ASCII characters")
	featureSetNames = matching(`^\w[-\w.]*(,\w[-\w.]*)*$`, "write off, legacy, or names from /usr/share/zfs/compatibility.d")
)

func featureSets(typed string) (string, error) {
	if word, err := oneOf("off", "legacy")(typed); err == nil {
		return word, nil
	}
	return featureSetNames(typed)
}
