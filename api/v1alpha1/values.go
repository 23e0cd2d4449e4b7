package v1alpha1

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Kubernetes 1.31 ignores MaxLength when it estimates the cost of a rule on an int-or-string. Within a list
// of vdev groups, matches and even == exceed the budget, so Size has a pattern and tests its type with in.

// Size is a number of bytes or a Kubernetes quantity: 500Gi is binary, 500G is decimal.
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:Pattern=`^([1-9][0-9]*([.][0-9]+)?|0[.]0*[1-9][0-9]*)([KMGTP]i|[kMGTP])?$`
// +kubebuilder:validation:XValidation:rule="type(self) in [string] || self > 0",message="a size is above zero"
type Size string

// UnmarshalJSON takes a number as well as a string.
func (s *Size) UnmarshalJSON(data []byte) error {
	*s = Size(bytes.Trim(data, `"`))
	return nil
}

// Bytes returns the size in bytes; an unset size is 0.
func (s Size) Bytes() (int64, error) {
	if s == "" {
		return 0, nil
	}
	q, err := resource.ParseQuantity(string(s))
	if err != nil || q.CmpInt64(1<<62) > 0 {
		return 0, fmt.Errorf("%q is not a size below 4Ei: write it like 500Gi", s)
	}
	return q.Value(), nil
}

// BlockSize is a power of two from 512 to 16Mi. 16K, 16k, 16Ki and 16384 all mean the same.
// +kubebuilder:validation:XIntOrString
// +kubebuilder:validation:Type=""
// +kubebuilder:validation:MaxLength=16
// +kubebuilder:validation:XValidation:rule=`string(self) in ['512', '1024', '2048', '4096', '8192', '16384', '32768', '65536', '131072', '262144', '524288', '1048576', '2097152', '4194304', '8388608', '16777216'] || string(self).matches('^(?i)((1|2|4|8|16|32|64|128|256|512)k|(1|2|4|8|16)m)i?b?$')`,message="write a power of two from 512 to 16Mi, such as 16Ki"
type BlockSize string

// UnmarshalJSON takes a number as well as a string.
func (b *BlockSize) UnmarshalJSON(data []byte) error {
	return (*Size)(b).UnmarshalJSON(data)
}

// Protocol is a way to reach a dataset.
type Protocol string

// The protocols.
const (
	// Local is a mount on the pool's own node.
	Local   Protocol = "local"
	NFS     Protocol = "nfs"
	ISCSI   Protocol = "iscsi"
	NVMeTCP Protocol = "nvme-tcp"
)

// Usage is a rounded number of bytes in quantity notation, such as 14.4Ti.
// +kubebuilder:validation:MaxLength=16
type Usage string

// Properties maps the names of ZFS properties to their values.
// +kubebuilder:validation:MaxProperties=64
type Properties map[string]PropertyValue

// PropertyValue is a string, a number or a boolean, whichever YAML made of the typed value.
// +kubebuilder:validation:Type=""
// +kubebuilder:pruning:PreserveUnknownFields
type PropertyValue struct {
	// Raw JSON, so that one object with a list for a value cannot stop all others from being read.
	Raw []byte `json:"-"`
}

// StringValue makes a PropertyValue of text.
func StringValue(text string) PropertyValue {
	raw, _ := json.Marshal(text) // a string always marshals
	return PropertyValue{Raw: raw}
}

// UnmarshalJSON keeps the value as it came.
func (v *PropertyValue) UnmarshalJSON(data []byte) error {
	v.Raw = bytes.Clone(data)
	return nil
}

// MarshalJSON gives the value back as it came.
func (v PropertyValue) MarshalJSON() ([]byte, error) { return v.Raw, nil }

// Text returns a string as it is, and a number or boolean as JSON spells it.
func (v PropertyValue) Text() (string, error) {
	var text string
	if json.Unmarshal(v.Raw, &text) == nil {
		return text, nil
	}
	text = string(v.Raw)
	if _, err := strconv.ParseFloat(text, 64); err != nil && text != "true" && text != "false" {
		return "", fmt.Errorf("write one string, number or boolean, not %.40s", text)
	}
	return text, nil
}

// ObjectName is the name of another object.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:XValidation:rule=`self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')`,message="an object's name has only lower-case letters, digits, '-' and '.'"
type ObjectName = string
