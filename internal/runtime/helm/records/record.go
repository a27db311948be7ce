// Package records keeps releases in Helm's own Secrets, with what the operator must remember beside them.
package records

import (
	"encoding/json"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
)

// Format is the version of State. A record of a later one is refused, not half understood.
const Format = 2

// Record is one revision of a release.
type Record struct {
	// Release is without its chart.
	Release *release.Release
	// Chart stays JSON, since it is large and seldom read.
	Chart json.RawMessage
	// State is nil in a record that Operator SDK or the helm CLI wrote.
	State *State
	// Meta is the Secret's. It is empty until the record is stored.
	Meta metav1.ObjectMeta
}

// State is what the operator remembers with a revision.
type State struct {
	Format int `json:"format"`
	Basis
	// Memory is for the next attempt, so after a failure it may be ahead of the deployed revision.
	Memory generated.Memory `json:"memory,omitzero"`
	Draws  generated.Draws  `json:"draws,omitzero"`
	// Objects has an entry for each object that the cluster holds otherwise than the chart has it.
	Objects map[string]Deviation `json:"objects,omitempty"`
	// Inherited says that an earlier operator wrote the objects, and that it left list items of others alone.
	Inherited bool `json:"inherited,omitempty"`
	// Prune has the objects to delete once a revision that lacks them is deployed.
	Prune []Tracked `json:"prune,omitempty"`
	// Lingering has the failed upgrades that could not be rolled back, so that objects may still have their fields.
	Lingering []int `json:"lingering,omitempty"`
	// Seals vouch for those of the revision's objects that a tenant could not write herself.
	Seals []string `json:"seals,omitempty"`
	// Operation is set while the revision is pending and, if it fails, until it has been cleaned up after.
	Operation *Operation `json:"operation,omitempty"`
	Failure   *Failure   `json:"failure,omitempty"`
}

// Deviation is how a stored object differs from the chart's for a good reason.
type Deviation struct {
	// Digest stands for the chart's fields as the server stored them.
	Digest uint64 `json:"digest"`
	// Overridden has the paths at which the server or a webhook stored another value than was sent.
	Overridden []string `json:"overridden,omitempty"`
	// Admitted are the list items that came with the server's reply, and Kept those that another writer insists on.
	Admitted []apply.Item `json:"admitted,omitempty"`
	Kept     []apply.Item `json:"kept,omitempty"`
}

// Tracked names an object. With a UID, it does not stand for any other of that name.
type Tracked struct {
	kube.Ref
	UID types.UID `json:"uid,omitempty"`
}

// Basis is what a revision was rendered from.
type Basis struct {
	// Inputs is a digest of the chart and the values.
	Inputs string `json:"inputs"`
	// Rotation is the value of the rotate annotation that was last acted on.
	Rotation string    `json:"rotation,omitempty"`
	RenewAt  time.Time `json:"renewAt,omitzero"`
	Surroundings
	// Revision and Install are what the templates saw. A rollback keeps those of its target.
	Revision int  `json:"revision"`
	Install  bool `json:"install,omitempty"`
}

// Surroundings is what a render read of the cluster, as digests.
type Surroundings struct {
	Capabilities string   `json:"capabilities,omitempty"`
	Lookups      []Lookup `json:"lookups,omitempty"`
}

// Lookup is an object or a list, not of the release, that the chart looked up.
type Lookup struct {
	kube.Ref
	Digest uint64 `json:"digest"`
	// Seal vouches for a lookup beyond the release's namespace.
	Seal string `json:"seal,omitempty"`
}

// Operation is how far an install, upgrade or rollback has come.
type Operation struct {
	// Token marks the hook objects of this operation.
	Token string `json:"token"`
	// From is the revision whose objects it changes, or zero.
	From int `json:"from,omitempty"`
	// Done counts the finished steps.
	Done int `json:"done,omitempty"`
	// Renewal says that the attempt replaces generated values. If it fails, its memory is not carried on.
	Renewal bool `json:"renewal,omitempty"`
	// Of the objects that are new to the release, Found were there when the attempt began. Adopted got
	// the resource's marks from it, and lose them if it fails. Created are all that its failure may delete.
	Found   []kube.Ref `json:"found,omitempty"`
	Adopted []Tracked  `json:"adopted,omitempty"`
	Created []Tracked  `json:"created,omitempty"`
}

// Failure is the last attempt that failed. It is carried on until one succeeds.
type Failure struct {
	Basis Basis `json:"basis"`
	// Options are the annotations that bear on an attempt.
	Options  string    `json:"options,omitempty"`
	Attempts int       `json:"attempts"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	// RollBack says that objects were changed and are not yet being restored.
	RollBack bool `json:"rollBack,omitempty"`
	// Early says that nothing was written, so another attempt costs little. Such a failure is never stored.
	Early bool `json:"-"`
	// Costly says that such an attempt costs much all the same, since it ended its renderer.
	Costly bool `json:"-"`
	// Blockers are objects that could not be changed. Once one is deleted, the next attempt is due.
	Blockers []kube.Ref `json:"blockers,omitempty"`
	// Cleared are earlier blockers that have been deleted. They are left for the wanted revision to make.
	Cleared []kube.Ref `json:"cleared,omitempty"`
	// Permission says that the operator's role is at fault.
	Permission bool `json:"permission,omitempty"`
}

// Status is the release's status.
func (r *Record) Status() common.Status { return r.Release.Info.Status }

// ChartName is the name of the chart that the release was made from.
func (r *Record) ChartName() string {
	var chart struct{ Metadata struct{ Name string } }
	_ = json.Unmarshal(r.Chart, &chart)
	return chart.Metadata.Name
}
