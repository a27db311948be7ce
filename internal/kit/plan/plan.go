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
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/format/preview"
	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/kit/generate"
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
	Watches string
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
	if err := runPreview(ctx, o.Watches, request, scratch, result); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(result)
	if err != nil {
		return nil, err
	}
	return plans, kubejson.Unmarshal(text, &plans)
}

func kindOf(watchesFile string) (project.Kind, error) {
	entries, _, err := watches.Load(watchesFile, watches.Format[string]{Keys: func(chart *string) watches.Keys { return watches.Keys{"chart": watches.Into(chart)} }})
	if err != nil {
		return "", fmt.Errorf("plan works in the folder of a Helm or Ansible operator: %w", err)
	} else if len(entries) > 0 && entries[0].Settings != "" {
		return project.Helm, nil
	}
	return project.Ansible, nil
}

func runPreview(ctx context.Context, watchesFile string, request preview.Request, scratch, result string) error {
	kind, err := kindOf(watchesFile)
	if err != nil {
		return err
	}
	program, err := programs.Find(kind.Short() + "-operator")
	if err != nil {
		return err
	}
	// Overrides and roles may read the variables that the Deployment sets.
	operator := localrun.New(kind, scratch, func(string, ...any) {})
	if built, err := generate.Kustomize(generate.Overlay); err == nil {
		_ = operator.Read(built)
	}
	args := []string{program, "preview", "--watches-file", watchesFile, "--result", result}
	if kind == project.Ansible {
		args = append(args, "--proxy-port=0", "--ansible-log-events=nothing")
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
