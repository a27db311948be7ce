// Package plan has a runtime preview its passes, and shows them as diffs.
package plan

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/format/preview"
	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kit/localrun"
	"github.com/opwright/opwright/internal/kit/paint"
	"github.com/opwright/opwright/internal/kit/programs"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
)

// Options are the flags of `opwright plan`.
type Options struct {
	Cluster kube.Choice
	Files   []string
	// Watches and Manifests are empty for the project's own.
	Watches   string
	Manifests []string
}

// Plans has one for each resource.
type Plans []preview.Plan

// Make writes nothing to the cluster.
func Make(ctx context.Context, o Options) (plans Plans, err error) {
	request := preview.Request{Cluster: o.Cluster}
	for _, file := range o.Files {
		found, err := objects.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for _, resource := range found {
			localrun.DropPlaceholder(resource.Unstructured)
			request.Resources = append(request.Resources, resource.Object)
		}
	}
	if len(request.Resources) == 0 {
		return nil, fmt.Errorf("%s has no resource", strings.Join(o.Files, ", "))
	}
	scratch, err := os.MkdirTemp("", "opwright-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	result := filepath.Join(scratch, "plan.json")
	if err := runPreview(ctx, o, request, scratch, result); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(result)
	if err != nil {
		return nil, err
	}
	return plans, kubejson.Unmarshal(text, &plans)
}

// The Deployment's flags that change what a pass writes. The others are for a running operator.
var contentFlag = regexp.MustCompile(
	`^--(watches-file|proxy-port|inject-owner-ref|ansible-(args|roles-path|collections-path))(=|$)`)

func contentFlags(all []string) (flags []string) {
	isValue := false
	for _, arg := range all {
		isFlag := contentFlag.MatchString(arg)
		if isFlag || isValue {
			flags = append(flags, arg)
		}
		isValue = isFlag && !strings.Contains(arg, "=") && arg != "--inject-owner-ref"
	}
	return flags
}

func runPreview(ctx context.Context, o Options, request preview.Request, scratch, result string) error {
	// Overrides and roles may read the variables that the Deployment sets. A plan needs no Deployment, though.
	operator := localrun.New(scratch, func(string, ...any) {})
	if err := operator.Load(o.Manifests); err != nil && len(o.Manifests) > 0 {
		return err
	}
	if c, err := (connect.Flags{Choice: o.Cluster}).Connect(io.Discard); err == nil {
		namespace, _, _ := unstructured.NestedString(request.Resources[0], "metadata", "namespace")
		operator.AsDeployed(ctx, c.Client, cmp.Or(namespace, c.Namespace))
	}
	operator.WatchesFile = cmp.Or(o.Watches, operator.WatchesFile)
	kind, err := project.KindOf(operator.WatchesFile)
	if err != nil {
		return fmt.Errorf("plan works in the folder of a Helm or Ansible operator: %w", err)
	}
	program, err := programs.Find(kind.Short() + "-operator")
	if err != nil {
		return err
	}
	flags, err := operator.RuntimeFlags(kind)
	if err != nil {
		return err
	}
	args := append([]string{program, "preview", "--result", result}, contentFlags(flags)...)
	if kind == project.Ansible {
		args = append(args, "--ansible-log-events=nothing")
	}
	text, _ := json.Marshal(request)
	var output bytes.Buffer
	cmd := localrun.Command(args, operator.Variables)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(text), &output, &output
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(os.Interrupt) })()
	if err := cmd.Wait(); err != nil {
		return errors.New(cmp.Or(strings.TrimPrefix(strings.TrimSpace(output.String()), "Error: "), err.Error()))
	}
	return nil
}

// Failed reports whether a pass would fail.
func (plans Plans) Failed() bool {
	return slices.ContainsFunc(plans, func(p preview.Plan) bool { return p.Error != "" })
}

// Write prints unified diffs.
func (plans Plans) Write(out io.Writer) error {
	var text strings.Builder
	brush := paint.For(out)
	for _, p := range plans {
		counts := map[string]int{}
		for _, change := range p.Changes {
			counts[change.Action]++
			writeDiff(&text, brush, change)
		}
		summary := fmt.Sprintf("%d to create, %d to change, %d to delete", counts["create"], counts["change"], counts["delete"])
		if len(p.Changes) == 0 {
			summary = "no changes"
		}
		if p.Error != "" {
			summary = brush(paint.Red, "the pass would fail: "+p.Error)
		}
		fmt.Fprintf(&text, "%s: %s\n", brush(paint.Bold, p.Resource.String()), summary)
		for _, note := range p.Notes {
			fmt.Fprintf(&text, "  %s.\n", note)
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func writeDiff(out io.Writer, brush paint.Brush, change preview.Change) {
	asText := func(fields map[string]any) string {
		if fields == nil {
			return ""
		}
		text, _ := yaml.Marshal(fields)
		return string(text)
	}
	fmt.Fprintln(out, brush(paint.Bold, change.Action+" "+change.Object.String()))
	colours := map[byte]paint.Colour{'+': paint.Green, '-': paint.Red, '@': paint.Cyan}
	for i, line := range slices.Collect(strings.Lines(udiff.Unified("", "", asText(change.Before), asText(change.After)))) {
		// The first two lines would name files.
		if i >= 2 {
			fmt.Fprintln(out, brush(colours[line[0]], strings.TrimSuffix(line, "\n")))
		}
	}
	fmt.Fprintln(out)
}
