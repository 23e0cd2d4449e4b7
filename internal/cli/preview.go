package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/zfs-operator/zfs-operator/api/v1alpha1"
	"github.com/zfs-operator/zfs-operator/internal/cli/ui"
)

// effect is what applying a document does to its object.
type effect string

const (
	created   effect = "would be created"
	changed   effect = "would be changed"
	unchanged effect = "is unchanged"
	// accepted is for other APIs, whose fields are not compared: they may be secret.
	accepted effect = "would be accepted"
	refused  effect = "would be refused"
)

// preview is what applying one document would do.
type preview struct {
	Kind    string         `json:"kind"`
	Name    string         `json:"name"`
	Effect  effect         `json:"effect"`
	Changes []fieldChange  `json:"changes,omitempty"`
	Plan    *v1alpha1.Plan `json:"plan,omitempty"`
	Note    string         `json:"note,omitempty"`
	Error   string         `json:"error,omitempty"`
}

func (a *app) previewFile(ctx context.Context, name string) error {
	documents, err := a.readDocuments(name)
	if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	var previews []preview
	var failed []string
	for _, document := range documents {
		p := preview{Kind: document.GetKind(), Name: document.GetName(), Effect: refused}
		if err := a.dryRun(ctx, document, &p); err != nil {
			p.Error, failed = err.Error(), append(failed, p.Name)
		}
		previews = append(previews, p)
	}
	err = a.show(listOf(previews), func() {
		for _, p := range previews {
			p.print(a.out)
		}
	})
	if len(failed) > 0 {
		return fmt.Errorf("the preview failed for %s", abbreviate(failed))
	}
	return err
}

func (a *app) readDocuments(name string) (documents []*unstructured.Unstructured, err error) {
	in := a.in
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	for decoder := yaml.NewYAMLOrJSONDecoder(in, 4096); ; {
		var raw runtime.RawExtension
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		} else if len(raw.Raw) == 0 {
			continue
		}
		obj, _, err := unstructured.UnstructuredJSONScheme.Decode(raw.Raw, nil, nil)
		if err != nil {
			return nil, fmt.Errorf("document %d is no object with an apiVersion and a kind", len(documents)+1)
		}
		switch obj := obj.(type) {
		case *unstructured.Unstructured:
			documents = append(documents, obj)
		case *unstructured.UnstructuredList:
			for i := range obj.Items {
				documents = append(documents, &obj.Items[i])
			}
		}
	}
	if len(documents) == 0 {
		return nil, errors.New("it has no objects")
	}
	return documents, nil
}

// dryRun applies a document without effect, and fills in p as far as it gets.
func (a *app) dryRun(ctx context.Context, document *unstructured.Unstructured, p *preview) error {
	api := client.WithFieldValidation(client.NewDryRunClient(a.api), metav1.FieldValidationStrict)
	if document.GroupVersionKind().Group != v1alpha1.GroupVersion.Group {
		return a.dryRunOtherAPI(ctx, api, document, p)
	}
	live, after := &unstructured.Unstructured{}, document
	live.SetGroupVersionKind(document.GroupVersionKind())
	var err error
	if p.Name != "" {
		err = api.Get(ctx, client.ObjectKey{Name: p.Name}, live)
	}
	switch {
	case p.Name == "" || apierrors.IsNotFound(err):
		if err := api.Create(ctx, document); err != nil {
			return err
		}
		p.Effect = created
	case err != nil:
		return err
	default:
		// A server-side apply under a new manager's name would keep whatever the edit has dropped.
		after = live.DeepCopy()
		after.Object["spec"] = document.Object["spec"]
		if err := api.Update(ctx, after); err != nil {
			return err
		}
		if p.Effect, p.Changes = changed, compareFields("spec", live.Object["spec"], after.Object["spec"]); len(p.Changes) == 0 {
			p.Effect = unchanged
		}
	}
	if p.Kind == "ZPoolSet" && p.Effect != unchanged {
		p.Note = "Each pool of the set makes its own plan once this is applied."
	} else if p.Kind == "ZPool" {
		return a.previewSteps(ctx, live, after, p)
	}
	return nil
}

func (a *app) dryRunOtherAPI(ctx context.Context, api client.Client, document *unstructured.Unstructured, p *preview) error {
	namespaced, err := api.IsObjectNamespaced(document)
	if err != nil {
		return err
	}
	if namespaced && document.GetNamespace() == "" {
		namespace, _, err := a.kubeconfig.Namespace()
		if err != nil {
			return err
		}
		document.SetNamespace(namespace)
	}
	if err := api.Apply(ctx, client.ApplyConfigurationFromUnstructured(document), client.FieldOwner("kubectl"), client.ForceOwnership); err != nil {
		return err
	}
	p.Effect = accepted
	return nil
}

func (a *app) previewSteps(ctx context.Context, live, after *unstructured.Unstructured, p *preview) error {
	var was, pool v1alpha1.ZPool
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := errors.Join(convert(live.Object, &was), convert(after.Object, &pool)); err != nil {
		return err
	}
	vdevs, exists := pool.Spec.Vdevs, was.Status.GUID != ""
	var err error
	switch {
	case !exists && pool.Spec.Import != nil:
		p.Note = "The pool is taken over as it is. Steps can be worked out only after that."
	case len(vdevs) == 0:
	case exists && equality.Semantic.DeepEqual(was.Spec.Vdevs, vdevs):
		p.Plan = was.Status.Plan
	case exists:
		p.Plan, err = a.inspector().PlanEdit(ctx, pool.Name, vdevs)
	default:
		p.Plan, err = a.inspector().PlanCreation(ctx, pool.Spec.NodeName, pool.Name, vdevs)
	}
	return err
}

func (p preview) print(out *ui.Printer) {
	out.Printf("%s %s\n", ui.Bold(strings.ToLower(p.Kind)+"/"+p.Name), p.Effect)
	for _, change := range p.Changes {
		out.Line("  " + change.String())
	}
	if p.Plan != nil {
		printSteps(out, p.Plan, func(step v1alpha1.PlanStep) string {
			if step.Approved {
				return ui.Good("(needs no approval)")
			}
			return ui.Warn("(waits for approval)")
		})
	}
	if p.Note != "" {
		out.Line("  " + p.Note)
	}
	if p.Error != "" {
		out.Line("  " + ui.Bad("✗") + " " + p.Error)
	}
}

// fieldChange is the edit of one field. It lacks From for a field that is added, and To for one that is dropped.
type fieldChange struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

func (c fieldChange) String() string {
	switch {
	case c.From == "":
		return ui.Good("+ " + c.Field + ": " + c.To)
	case c.To == "":
		return ui.Bad("- " + c.Field + ": " + c.From)
	}
	return ui.Warn("~ " + c.Field + ": " + c.From + " → " + c.To)
}

// compareFields lists the differences between two values as JSON decodes them.
func compareFields(name string, before, after any) (changes []fieldChange) {
	from, to := map[string]string{}, map[string]string{}
	flatten(name, before, from)
	flatten(name, after, to)
	all := maps.Clone(from)
	maps.Copy(all, to)
	for _, field := range slices.SortedFunc(maps.Keys(all), compareNames) {
		if from[field] != to[field] {
			changes = append(changes, fieldChange{field, from[field], to[field]})
		}
	}
	return changes
}

func flatten(field string, value any, into map[string]string) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		// An empty selector means something.
		if len(value) == 0 {
			into[field] = "{}"
		}
		for key, item := range value {
			flatten(field+"."+key, item, into)
		}
	case []any:
		for i, item := range value {
			flatten(field+"["+itemKey(i, item)+"]", item, into)
		}
	case string:
		if into[field] = value; value == "" {
			into[field] = `""`
		}
	default:
		into[field] = fmt.Sprint(value)
	}
}

// itemKey names an item of a keyed list by its key, so that dropping one does not change all that follow.
func itemKey(index int, item any) string {
	fields, _ := item.(map[string]any)
	for _, key := range []string{"name", "network"} {
		if name, ok := fields[key].(string); ok {
			return name
		}
	}
	return strconv.Itoa(index)
}
