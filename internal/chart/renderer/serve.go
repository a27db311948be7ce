package renderer

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"text/template"

	"github.com/fxamacker/cbor/v2"
	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"

	"github.com/spf13/cobra"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/format/limits"
)

// A renderer keeps the templates of this many charts, or sets of subcharts.
const keptVariants = 4

// maxError bounds the text of an error, in which each level of a recursion quotes the next.
const maxError = 64 << 10

var errRefused = errors.New("the operator refused")

// server is the renderer's side.
type server struct {
	received  chan cbor.RawMessage
	templates *lru.Cache
}

const commandName = "renderer"

// Command is the hidden subcommand that a program must have to use a Pool. Its argument is the memory, in bytes.
func Command() *cobra.Command {
	run := func(_ *cobra.Command, args []string) error {
		memory, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			return err
		}
		return serve(memory)
	}
	return &cobra.Command{Use: commandName, Hidden: true, Args: cobra.ExactArgs(1), RunE: run}
}

// serve does jobs until the operator ends this process, or is gone.
func serve(memory int64) error {
	debug.SetMaxStack(limits.RenderStack)
	if err := limitSelf(memory); err != nil {
		return err
	}
	s := &server{received: make(chan cbor.RawMessage), templates: lru.New(keptVariants)}
	go s.read()
	for {
		var j job
		if err := decoding.Unmarshal(<-s.received, &j); err != nil {
			return err
		}
		var end message
		if result, err := s.do(&j); err != nil {
			end.Error = shorten(err.Error())
		} else {
			end.Result = result
		}
		if err := send(os.Stdout, end); err != nil {
			return err
		}
	}
}

// read goes on during a job, so that a render without end does not outlive an operator that was killed.
func (s *server) read() {
	for input := decoding.NewDecoder(os.Stdin); ; {
		var item cbor.RawMessage
		if input.Decode(&item) != nil {
			os.Exit(0)
		}
		s.received <- item
	}
}

func (s *server) ask(question message) (reply answer, err error) {
	if err := send(os.Stdout, question); err != nil {
		return reply, err
	}
	if err := decoding.Unmarshal(<-s.received, &reply); err != nil {
		return reply, err
	}
	if reply.Failed {
		return reply, errRefused
	}
	return reply, nil
}

func (s *server) do(j *job) (result *generated.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("rendering failed: %v", cause)
		}
	}()
	result = &generated.Result{}
	if j.Parse != nil {
		result.Output, err = manifest.FromRelease(j.Parse)
	} else {
		result, err = s.render(j)
	}
	if err != nil {
		return nil, err
	}
	return result, checkSize(result, j.MaxResult)
}

func (s *server) render(j *job) (*generated.Result, error) {
	templates, err := s.templatesOf(j.Variant)
	if err != nil {
		return nil, err
	}
	// A version has a private field, which did not travel.
	sent := j.Input.Cluster.KubeVersion
	if version, err := common.ParseKubeVersion(sent.Version); err == nil {
		version.Major, version.Minor = sent.Major, sent.Minor
		j.Input.Cluster.KubeVersion = *version
	}
	unchecked := templates.Renderer(j.Input, s.lookup())
	render := func(functions template.FuncMap) (*manifest.Output, error) {
		output, err := unchecked(functions)
		if err != nil {
			return nil, err
		}
		return output, checkSize(&generated.Result{Output: output}, j.MaxResult)
	}
	if j.Replay != nil {
		output, err := templates.Sites.Replay(render, *j.Replay)
		return &generated.Result{Output: output}, err
	}
	if j.Resolve.Prior != nil {
		j.Resolve.Prior.Load = func(holders []*unstructured.Unstructured) (*manifest.Output, error) {
			reply, err := s.ask(message{Holders: manifest.FromObjects(holders)})
			return reply.Prior, err
		}
	}
	return templates.Sites.Resolve(render, *j.Resolve)
}

func (s *server) templatesOf(variant string) (*chart.Templates, error) {
	if kept, found := s.templates.Get(variant); found {
		return kept.(*chart.Templates), nil
	}
	reply, err := s.ask(message{NeedsTemplates: true})
	if err == nil {
		s.templates.Add(variant, reply.Templates)
	}
	return reply.Templates, err
}

// lookup asks each question once, since one job may render many times.
func (s *server) lookup() chart.Lookup {
	known := map[chart.LookupCall]map[string]any{}
	return func(call chart.LookupCall) (map[string]any, error) {
		if found, asked := known[call]; asked {
			return found, nil
		}
		reply, err := s.ask(message{Lookup: &call})
		if err == nil {
			known[call] = reply.Found
		}
		return reply.Found, err
	}
}

func shorten(text string) string {
	if len(text) <= maxError {
		return text
	}
	return text[:maxError/2] + " [...] " + text[len(text)-maxError/2:]
}
