// Package scorecard runs a bundle's tests: the built-in ones in process, and any others as pods.
package scorecard

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/opwright/opwright/internal/kit/junit"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/olm/bundle"
)

// Options are the flags of `opwright scorecard`.
type Options struct {
	Selector, Config string
	// List only shows the tests.
	List bool
	Wait time.Duration
	Pods Pods
}

// Report is the tests in the order of the configuration.
type Report struct {
	v1alpha3.TestList
	seconds []float64
}

// Run needs a cluster only if a test that is selected has an image of its own.
func Run(ctx context.Context, b *bundle.Bundle, o Options) (*Report, error) {
	config, err := configuration(b, o.Config)
	if err != nil {
		return nil, err
	}
	selector, err := labels.Parse(o.Selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, o.Wait)
	defer cancel()
	o.Pods.Account = cmp.Or(config.ServiceAccount, o.Pods.Account)
	report := &Report{TestList: v1alpha3.NewTestList()}
	for _, stage := range config.Stages {
		stage.Tests = slices.DeleteFunc(stage.Tests, func(t v1alpha3.TestConfiguration) bool { return !selector.Matches(labels.Set(t.Labels)) })
		tests, seconds := make([]v1alpha3.Test, len(stage.Tests)), make([]float64, len(stage.Tests))
		var running sync.WaitGroup
		for i, test := range stage.Tests {
			tests[i] = v1alpha3.NewTest()
			if tests[i].Spec = test; o.List {
				continue
			}
			test.Storage = cmp.Or(test.Storage, config.Storage)
			running.Go(func() {
				began := time.Now()
				tests[i].Status, seconds[i] = o.Pods.run(ctx, b, test), time.Since(began).Seconds()
			})
			if !stage.Parallel {
				running.Wait()
			}
		}
		running.Wait()
		report.Items, report.seconds = append(report.Items, tests...), append(report.seconds, seconds...)
	}
	if len(report.Items) == 0 {
		return nil, fmt.Errorf("no test matches the selector %q: --list shows the tests and their labels", o.Selector)
	}
	return report, nil
}

func configuration(b *bundle.Bundle, file string) (config v1alpha3.Configuration, err error) {
	name := path.Join(cmp.Or(b.Annotations[bundle.TestConfigKey], path.Dir(bundle.ScorecardConfig)), path.Base(bundle.ScorecardConfig))
	text := b.Files[name]
	if file != "" {
		if text, err = os.ReadFile(file); err != nil {
			return config, err
		}
		name = file
	} else if text == nil {
		return DefaultConfiguration(), nil
	}
	found, err := objects.Parse(name, text)
	if err != nil {
		return config, err
	} else if len(found) != 1 || found[0].GetKind() != v1alpha3.ConfigurationKind {
		return config, fmt.Errorf("%s:1: it must have exactly one %s", name, v1alpha3.ConfigurationKind)
	}
	return config, found[0].Into(&config)
}

// Passed reports whether every result is a pass.
func (r *Report) Passed() bool {
	return !slices.ContainsFunc(r.Items, func(test v1alpha3.Test) bool {
		return slices.ContainsFunc(test.Status.Results, func(result v1alpha3.TestResult) bool { return result.State != v1alpha3.PassState })
	})
}

// Write prints it as text or as xunit.
func (r *Report) Write(out io.Writer, xunit bool) error {
	if xunit {
		return junit.Write(out, "scorecard", r.suites())
	}
	for _, test := range r.Items {
		if _, err := fmt.Fprintln(out, test.MarshalText()); err != nil {
			return err
		}
	}
	return nil
}

func (r *Report) suites() (all []junit.Suite) {
	for i, test := range r.Items {
		suite := junit.Suite{Name: nameOf(test.Spec), Seconds: r.seconds[i]}
		for _, result := range test.Status.Results {
			c := junit.Case{Name: cmp.Or(result.Name, suite.Name), Class: suite.Name, Output: strings.Join(append(slices.Clip(result.Suggestions), result.Log), "\n")}
			note := &junit.Note{Message: string(result.State), Text: strings.Join(result.Errors, "\n")}
			if result.State == v1alpha3.FailState {
				c.Failure = note
			} else if result.State != v1alpha3.PassState {
				c.Error = note
			}
			suite.Cases = append(suite.Cases, c)
		}
		all = append(all, suite)
	}
	return all
}

func nameOf(test v1alpha3.TestConfiguration) string { return cmp.Or(test.Labels["test"], test.Image) }
