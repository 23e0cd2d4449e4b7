package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// manifest is an object for the user to read and apply.
type manifest struct {
	// comments come before it.
	comments []string
	// object needs no TypeMeta. Its status is not printed.
	object client.Object
}

// printManifests writes YAML documents, or with --output json a List, whose comments go to standard error.
func (a *app) printManifests(manifests ...manifest) error {
	var text bytes.Buffer
	list := struct {
		APIVersion string          `json:"apiVersion"`
		Kind       string          `json:"kind"`
		Items      []client.Object `json:"items"`
	}{"v1", "List", []client.Object{}}
	for i, m := range manifests {
		kind, err := apiutil.GVKForObject(m.object, a.api.Scheme())
		if err != nil {
			return err
		}
		m.object.GetObjectKind().SetGroupVersionKind(kind)
		list.Items = append(list.Items, m.object)
		if i > 0 {
			text.WriteString("---\n")
		}
		for _, comment := range m.comments {
			// A line break in a name would end the comment.
			comment = strings.Join(strings.Fields(comment), " ")
			fmt.Fprintf(&text, "# %s\n", comment)
			if a.format == asJSON {
				a.err.Printf("%s: %s\n", m.object.GetName(), comment)
			}
		}
		body, err := inFieldOrder(m.object)
		if err != nil {
			return err
		}
		text.Write(body)
	}
	if a.format == asJSON {
		return a.show(list, nil)
	}
	_, err := a.out.Raw.Write(text.Bytes())
	return err
}

// inFieldOrder writes an object as YAML in the order of its fields, which reads better than that of the alphabet.
func inFieldOrder(obj client.Object) ([]byte, error) {
	text, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	var fields yaml.MapSlice
	if err := yaml.Unmarshal(text, &fields); err != nil {
		return nil, err
	}
	fields = slices.DeleteFunc(fields, func(f yaml.MapItem) bool { return f.Key == "status" })
	if i := slices.IndexFunc(fields, func(f yaml.MapItem) bool { return f.Key == "apiVersion" }); i > 0 {
		fields[0], fields[i] = fields[i], fields[0]
	}
	return yaml.Marshal(fields)
}
