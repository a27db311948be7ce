package records

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// Prefix starts the name of every record.
const Prefix = "sh.helm.release.v1."

// undoneLabel marks a rollback after a failed upgrade, which history can spare first.
const undoneLabel = "opwright.io/undoes-failure"

var feed = &dependents.Feed{
	Label: "owner", Value: "helm", Depth: dependents.MetadataOnly, Series: dependents.Series{Prefix: Prefix, Label: "name"}, Cause: journal.Dependent,
}

// ErrUnreadable means that a record's content is damaged.
var ErrUnreadable = errors.New("cannot be read")

// Store reads and writes the records of one resource's release.
type Store struct {
	Client     *cluster.Client
	Dependents *dependents.Set
	Owner      dependents.Owner
}

// Summary is what the labels of a record say. Knowing it costs no request.
type Summary struct {
	Revision int
	Deployed bool
	// Noise is a failed revision, or the rollback that followed one.
	Noise bool
	*dependents.Object
}

func (s Store) series() kube.Ref {
	return kube.Ref{APIVersion: "v1", Kind: "Secret", Namespace: s.Owner.Namespace, Name: Prefix + s.Owner.Name}
}

func (s Store) name(revision int) string { return s.series().Name + ".v" + strconv.Itoa(revision) }

// History lists the revisions, oldest first.
func (s Store) History(ctx context.Context) ([]Summary, error) {
	objects, err := s.Dependents.List(ctx, feed, s.series())
	if err != nil {
		return nil, fmt.Errorf("listing the release's records: %w", err)
	}
	var history []Summary
	for _, o := range objects {
		if revision, err := strconv.Atoi(strings.TrimPrefix(o.Key.Name, s.series().Name+".v")); err == nil {
			is := func(status common.Status) bool { return o.Fields.Has("metadata.labels.status", string(status)) }
			undone := o.Fields.Sets(`metadata.labels["` + undoneLabel + `"]`)
			history = append(history, Summary{revision, is(common.StatusDeployed), undone || is(common.StatusFailed), o})
		}
	}
	slices.SortFunc(history, func(a, b Summary) int { return a.Revision - b.Revision })
	return history, nil
}

// Load reads one revision. With ErrUnreadable, the record still has its Meta.
func (s Store) Load(ctx context.Context, revision int) (*Record, error) {
	secret, err := s.Client.Core.Secrets(s.Owner.Namespace).Get(ctx, s.name(revision), metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("reading revision %d: %w", revision, err)
	}
	r := &Record{}
	s.saw(ctx, r, secret.ObjectMeta)
	if err := r.decode(secret.Data); errors.Is(err, ErrNewerFormat) {
		return r, fmt.Errorf("the release record in Secret %s is refused, %w", secret.Name, err)
	} else if err != nil {
		return r, fmt.Errorf("the release record in Secret %s %w, delete that Secret to go on: %w", secret.Name, ErrUnreadable, err)
	}
	return r, nil
}

// Save creates a record, or updates one that has not changed since it was read.
func (s Store) Save(ctx context.Context, r *Record) error {
	data, err := r.encode()
	if err != nil {
		return err
	}
	if size := len(data[releaseKey]) + len(data[stateKey]); size > corev1.MaxSecretSize {
		return fmt.Errorf("revision %d takes %d KiB when packed, and a Secret holds at most %d KiB: make the spec smaller, or leave files out of the chart with .helmignore",
			r.Release.Version, size>>10, corev1.MaxSecretSize>>10)
	}
	secret := &corev1.Secret{ObjectMeta: *r.Meta.DeepCopy(), Type: kube.HelmRecordType, Data: data}
	secret.Name, secret.OwnerReferences = s.name(r.Release.Version), s.Owner.Adopt(secret.OwnerReferences)
	secret.Labels = labels.Merge(secret.Labels, labels.Set{
		"owner": "helm", "name": s.Owner.Name, "status": string(r.Status()), "version": strconv.Itoa(r.Release.Version),
	})
	if r.State != nil && r.State.Failure != nil && r.Status() == common.StatusPendingRollback {
		secret.Labels[undoneLabel] = "true"
	}
	stored, err := s.write(ctx, secret)
	if err != nil {
		return fmt.Errorf("storing revision %d: %w", r.Release.Version, err)
	}
	s.saw(ctx, r, stored)
	return nil
}

// write asks for only the metadata in the reply, since a record can be large.
func (s Store) write(ctx context.Context, secret *corev1.Secret) (metav1.ObjectMeta, error) {
	client := s.Client.Core.RESTClient()
	request, stamp := client.Post(), "createdAt"
	if secret.ResourceVersion != "" {
		request, stamp = client.Put().Name(secret.Name), "modifiedAt"
	}
	secret.Labels[stamp] = strconv.FormatInt(time.Now().Unix(), 10)
	var stored metav1.PartialObjectMetadata
	err := request.UseProtobufAsDefault().Namespace(s.Owner.Namespace).Resource("secrets").Param("fieldManager", s.Client.Manager).Body(secret).
		SetHeader("Accept", runtime.ContentTypeProtobuf+";as=PartialObjectMetadata;g=meta.k8s.io;v=v1,"+runtime.ContentTypeJSON).
		Do(ctx).Into(&stored)
	return stored.ObjectMeta, err
}

func (s Store) saw(ctx context.Context, r *Record, stored metav1.ObjectMeta) {
	r.Meta = stored
	r.Meta.ManagedFields = nil
	s.Dependents.Saw(ctx, feed, s.series(), cluster.FromMetadata(&r.Meta))
}

// Delete removes one revision.
func (s Store) Delete(ctx context.Context, revision Summary) error {
	ref := s.series()
	ref.Name = revision.Key.Name
	if err := s.Client.Delete(ctx, ref, revision.UID); err != nil {
		return fmt.Errorf("deleting revision %d: %w", revision.Revision, err)
	}
	s.Dependents.Deleted(ctx, feed, s.series(), revision.Key)
	return nil
}

// Trim deletes the oldest revisions beyond limit, noise first, so that failures cannot push out good ones.
// The deployed revision, the last one and a failure just before it stay. As under Helm, a limit of zero keeps all.
func (s Store) Trim(ctx context.Context, limit int) error {
	history, err := s.History(ctx)
	if err != nil || limit <= 0 || len(history) <= limit {
		return err
	}
	excess := len(history) - limit
	history = history[:len(history)-1]
	for _, noiseOnly := range []bool{true, false} {
		for i, old := range history {
			lastFailure := i == len(history)-1 && old.Noise
			if excess > 0 && !old.Deployed && old.Noise == noiseOnly && !lastFailure {
				if err := s.Delete(ctx, old); err != nil {
					return err
				}
				excess--
			}
		}
	}
	return nil
}
