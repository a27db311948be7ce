package journal

import (
	"slices"
	"strings"
)

// Type is one of a fixed few sorts of cause, so it can be a metric label.
type Type string

// The sorts of cause.
const (
	Created   Type = "created"
	Edited    Type = "edited"
	Deleted   Type = "deleted"
	Dependent Type = "dependent" // something the resource owns was changed or deleted
	Readiness Type = "readiness" // something it owns became ready, finished or stopped being ready
	Input     Type = "input"     // something it only reads changed
	Recheck   Type = "recheck"   // the previous pass asked for this one
	Retry     Type = "retry"
	Period    Type = "period"
	StartUp   Type = "start-up"
)

const maxCauses = 8

// Cause is one reason for a pass. It names fields, never their values.
type Cause struct {
	Type   Type
	Detail string
}

// Urgent reports whether the pass goes ahead of routine ones.
func (c Cause) Urgent() bool { return c.Type != Period && c.Type != StartUp }

func (c Cause) String() string {
	if c.Detail == "" {
		return string(c.Type)
	}
	return c.Detail
}

// Add appends a cause, unless it is there already. Once there are plenty, it takes only one of a new type,
// because what a pass does may depend on the types of its causes.
func Add(causes []Cause, cause Cause) []Cause {
	typeIsThere := slices.ContainsFunc(causes, func(other Cause) bool { return other.Type == cause.Type })
	if len(causes) >= maxCauses && typeIsThere || slices.Contains(causes, cause) {
		return causes
	}
	return append(causes, cause)
}

// Describe puts causes into one line.
func Describe(causes []Cause) string {
	texts := make([]string, len(causes))
	for i, cause := range causes {
		texts[i] = cause.String()
	}
	return strings.Join(texts, "; ")
}
