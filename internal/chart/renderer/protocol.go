// Package renderer runs templates in child processes, whose memory and time are limited.
//
// Charts pass values to tpl, so a resource is a program, and nothing within a process can stop a program that takes all
// its memory or overflows its stack. A renderer has no environment, reads no file and opens no connection.
// It gets a job on its standard input, asks the operator for what it needs, and ends the job with a result or an error.
package renderer

import (
	"io"
	"math"
	"reflect"

	"github.com/fxamacker/cbor/v2"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
)

// job is what the operator asks of a renderer. Exactly one of Resolve, Replay and Parse is set.
type job struct {
	Resolve *generated.Request
	Replay  *generated.Draws
	Parse   *release.Release

	// Variant names the templates, which a renderer asks for if it does not have them.
	Variant string
	Input   chart.Input
	// MaxResult is how much memory the result may take in the operator.
	MaxResult int
}

// message is what a renderer sends: a question, or the end of its job.
type message struct {
	NeedsTemplates bool
	Lookup         *chart.LookupCall
	// Holders asks for the prior output of these objects.
	Holders *manifest.Output

	Result *generated.Result
	Error  string
}

// answer is the operator's reply to a question. It keeps the cause of a failure to itself.
type answer struct {
	Templates *chart.Templates
	Found     map[string]any
	Prior     *manifest.Output
	Failed    bool
}

// maxDepth is how many maps and lists may lie within each other in a result.
const maxDepth = 500

// JSON would not tell 1 from 1.0, which templates print differently. These options are valid, so neither call can fail.
var (
	encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano, NilContainers: cbor.NilContainerAsEmpty}.EncMode()
	decoding, _ = cbor.DecOptions{
		DefaultMapType: reflect.TypeFor[map[string]any](), IntDec: cbor.IntDecConvertSignedOrFail, UTF8: cbor.UTF8DecodeInvalid,
		MaxNestedLevels: math.MaxUint16, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()
)

// send writes one item.
func send(w io.Writer, item any) error { return encoding.NewEncoder(w).Encode(item) }
