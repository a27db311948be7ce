// Package validate judges a bundle: with operator-framework's validators, and against its own CRDs and an earlier bundle's.
package validate

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/operator-framework/api/pkg/encoding"
	"github.com/operator-framework/api/pkg/manifests"
	"github.com/operator-framework/api/pkg/validation"
	"github.com/operator-framework/api/pkg/validation/errors"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/olm/bundle"
)

// The types of finding.
const (
	Error   = "error"
	Warning = "warning"
)

// Finding is one thing that is wrong, or unwise.
type Finding struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

// Findings are in the order of the checks.
type Findings []Finding

// Passed reports whether none is an error.
func (f Findings) Passed() bool {
	return !slices.ContainsFunc(f, func(each Finding) bool { return each.Type == Error })
}

func (f *Findings) errorf(format string, args ...any) {
	f.add(Finding{Error, "Error: " + fmt.Sprintf(format, args...)})
}

func (f *Findings) warnf(format string, args ...any) {
	f.add(Finding{Warning, "Warning: " + fmt.Sprintf(format, args...)})
}

func (f *Findings) add(all ...Finding) { *f = append(*f, all...) }

func findingsOf(results ...errors.ManifestResult) (f Findings) {
	for _, result := range results {
		for _, each := range result.Errors {
			f.add(Finding{Error, each.Error()})
		}
		for _, each := range result.Warnings {
			f.add(Finding{Warning, each.Error()})
		}
	}
	return f
}

// Options add to what is always checked.
type Options struct {
	Optional []Optional
	Values   map[string]string
	Previous *bundle.Bundle
}

// Files is Bundle for one that may not even be readable.
func Files(tree fsutil.Tree, o Options) (f Findings) {
	b, err := bundle.Parse(tree)
	if err != nil {
		f.errorf("%v", err)
		return f
	}
	return Bundle(b, o)
}

// Bundle runs all checks, side by side.
func Bundle(b *bundle.Bundle, o Options) (all Findings) {
	checks := []func() Findings{
		func() Findings { return checkFormat(b) },
		func() Findings { return runStandard(b, o) },
		func() Findings { return checkSamples(b) },
		func() Findings { return checkDescriptors(b) },
	}
	for _, crd := range asLoaded(b).ObjectsToValidate()[:len(b.CRDs)] {
		checks = append(checks, func() Findings { return findingsOf(validation.CustomResourceDefinitionValidator.Validate(crd)...) })
	}
	if o.Previous != nil {
		checks = append(checks, func() Findings { return checkUpgrade(o.Previous.CRDs, b.CRDs) })
	}
	found := make([]Findings, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { found[i] = guarded(check) })
	}
	running.Wait()
	seen := map[Finding]bool{}
	return slices.DeleteFunc(slices.Concat(found...), func(f Finding) (repeated bool) {
		repeated, seen[f] = seen[f], true
		return repeated
	})
}

// guarded is for the library's validators, which take much of a bundle's shape for granted.
func guarded(check func() Findings) (f Findings) {
	defer func() {
		if cause := recover(); cause != nil {
			f.errorf("a validator cannot read the bundle, so mend the other errors first: %v", cause)
		}
	}()
	return check()
}

// asLoaded is the bundle as the library's own loader would give it. The validators may change it.
func asLoaded(b *bundle.Bundle) *manifests.Bundle {
	loaded := &manifests.Bundle{
		Name: b.CSV.Name, Package: b.Package(), Channels: b.Channels(), DefaultChannel: b.Annotations[bundle.DefaultChannelKey], CSV: b.CSV.DeepCopy(),
	}
	converted := b.CRDs
	for _, object := range b.Objects {
		if loaded.Objects = append(loaded.Objects, object.Unstructured); object.GetKind() != kube.CRDKind {
			continue
		}
		if old := (&v1beta1.CustomResourceDefinition{}); object.GetAPIVersion() == v1beta1.SchemeGroupVersion.String() && object.Into(old) == nil {
			loaded.V1beta1CRDs = append(loaded.V1beta1CRDs, old)
		} else {
			loaded.V1CRDs = append(loaded.V1CRDs, converted[0].DeepCopy())
		}
		converted = converted[1:]
	}
	return loaded
}

func runStandard(b *bundle.Bundle, o Options) Findings {
	loaded := asLoaded(b)
	for _, text := range b.Files {
		compressed, _ := encoding.GzipBase64Encode(text)
		loaded.Size, loaded.CompressedSize = loaded.Size+int64(len(text)), loaded.CompressedSize+int64(len(compressed))
	}
	validators := validation.BundleValidator.WithValidators(validation.ClusterServiceVersionValidator, validation.ObjectValidator)
	for _, optional := range o.Optional {
		validators = append(validators, optional.validator)
	}
	return findingsOf(validators.Validate(append(loaded.ObjectsToValidate(), o.Values)...)...)
}

// External runs a user's validator on a bundle's folder.
func External(ctx context.Context, program, folder string) (Findings, error) {
	cmd := exec.CommandContext(ctx, program, folder)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("the validator %s failed, though it must exit with 0 even with findings: %w", program, err)
	}
	var result errors.ManifestResult
	if err := json.NewDecoder(bytes.NewReader(output)).Decode(&result); err != nil {
		return nil, fmt.Errorf("the validator %s must print a ManifestResult as JSON, not %.80q: %w", program, strings.TrimSpace(string(output)), err)
	}
	for level, list := range map[errors.Level][]errors.Error{errors.LevelError: result.Errors, errors.LevelWarn: result.Warnings} {
		for i := range list {
			list[i].Level = level
		}
	}
	return findingsOf(result), nil
}
