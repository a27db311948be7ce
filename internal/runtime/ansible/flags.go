package ansible

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/opwright/opwright/internal/runtime/ansible/worker"
)

const maxVerbosity = 7

type flags struct {
	set *pflag.FlagSet

	search    searchPaths
	verbosity int
	rawArgs   string
	args      []string
	logEvents string
	marks     bool
	proxyPort int
	timeout   time.Duration
	maxRuns   int
	warm      bool
	skip      []string
	// verbosityCeiling is the most that a resource's annotation may ask for.
	verbosityCeiling int
}

func (f *flags) bind(set *pflag.FlagSet) {
	f.set = set
	set.StringVar(&f.search.roles, "ansible-roles-path", os.Getenv("ANSIBLE_ROLES_PATH"), "folders to search for roles")
	set.StringVar(&f.search.collections, "ansible-collections-path", os.Getenv("ANSIBLE_COLLECTIONS_PATH"), "folders to search for collections")
	set.IntVar(&f.verbosity, "ansible-verbosity", 2, "Ansible's verbosity, from 0 to 7")
	set.IntVar(&f.verbosityCeiling, "max-ansible-verbosity", 2, "highest verbosity that a resource's annotation may ask for")
	set.StringVar(&f.rawArgs, "ansible-args", "", "further arguments for ansible-playbook")
	set.StringVar(&f.logEvents, "ansible-log-events", "tasks", "what to print of each run: tasks, everything or nothing")
	set.BoolVar(&f.marks, "inject-owner-ref", true, "mark what a run creates as its resource's, and watch it")
	set.IntVar(&f.proxyPort, "proxy-port", 8888, "loopback port through which runs reach the API server, 0 for any")
	set.DurationVar(&f.timeout, "run-timeout", time.Hour, "how long one run may take, 0 for no limit")
	set.IntVar(&f.maxRuns, "max-concurrent-runs", 0, "runs at once over all kinds (default: what the container's CPU and memory limits allow)")
	set.BoolVar(&f.warm, "warm-worker", true, "keep Ansible loaded between runs")
	set.StringSliceVar(&f.skip, "warm-worker-skip", nil, "savings to do without: "+strings.Join(worker.Shortcuts, ", "))
	set.String("leader-elect-resource-lock", "", "")
	_ = set.MarkDeprecated("leader-elect-resource-lock", "the lock is always a Lease")
}

func (f *flags) complete() (err error) {
	text := f.rawArgs
	if len(text) > 1 && text[0] == '\'' && text[len(text)-1] == '\'' {
		text = text[1 : len(text)-1]
	}
	if f.args, err = shellwords.Parse(text); err != nil {
		return fmt.Errorf("--ansible-args has an open quote or escape: %w", err)
	}
	for _, name := range f.skip {
		if !slices.Contains(worker.Shortcuts, name) && !slices.Contains(worker.FormerShortcuts, name) {
			return fmt.Errorf("--warm-worker-skip has %q: choose from %s", name, strings.Join(worker.Shortcuts, ", "))
		}
	}
	if f.verbosity < 0 || f.verbosity > maxVerbosity {
		return fmt.Errorf("--ansible-verbosity is %d: give 0 to %d", f.verbosity, maxVerbosity)
	}
	return nil
}

func (f *flags) shortcuts() []string {
	return slices.DeleteFunc(slices.Clone(worker.Shortcuts), func(name string) bool { return slices.Contains(f.skip, name) })
}

// workers is what the user asked for a kind, or zero.
func (f *flags) workers(gvk schema.GroupVersionKind) int {
	for _, prefix := range []string{"MAX_CONCURRENT_RECONCILES", "WORKER"} {
		if n, ok := kindVariable(prefix, gvk); ok && n > 0 {
			return n
		}
	}
	if n, _ := f.set.GetInt("max-concurrent-reconciles"); f.set.Changed("max-concurrent-reconciles") {
		return n
	}
	return 0
}

func (f *flags) verbosityOf(gvk schema.GroupVersionKind) int {
	if n, ok := kindVariable("ANSIBLE_VERBOSITY", gvk); ok && n >= 0 && n <= maxVerbosity {
		return n
	}
	return f.verbosity
}

func kindVariable(prefix string, gvk schema.GroupVersionKind) (int, bool) {
	n, err := strconv.Atoi(os.Getenv(strings.ToUpper(strings.ReplaceAll(prefix+"_"+gvk.Kind+"_"+gvk.Group, ".", "_"))))
	return n, err == nil
}
