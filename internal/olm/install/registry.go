package install

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/opwright/opwright/internal/kit/connect"
)

const (
	// OpmImage serves a catalog's files to OLM.
	OpmImage = "quay.io/operator-framework/opm:latest"
	grpcPort = 50051
)

// Serving says how the pod that serves a catalog runs.
type Serving struct {
	IndexImage, ShellImage, Account, PullSecret string
	PullPolicy                                  corev1.PullPolicy
	Restricted                                  bool
}

// serve points the package's CatalogSource at a new pod that has this content, and then removes the earlier pod.
func (r *Run) serve(ctx context.Context, content declcfg.DeclarativeConfig) error {
	if _, err := declcfg.ConvertToModel(content); err != nil {
		return fmt.Errorf("OLM would refuse this package: %w", err)
	}
	ref := r.olm(v1alpha1.CatalogSourceKind, r.catalogName())
	source, err := r.Find(ctx, ref)
	if source == nil && err == nil {
		source, err = r.Make(ctx, ref, r.newSource())
	} else if source != nil && source.GetLabels()[runLabel] == "" && !isSDKs(source) {
		err = fmt.Errorf("%s exists, and was not made by `run`: use another namespace", ref)
	}
	if err != nil {
		return err
	}
	earlier, err := r.Read(ctx, r.Ref("v1", "Pod", ""), "")
	pod := r.newPod(connect.OwnedBy(source))
	err = cmp.Or(err, r.StartPod(ctx, pod, connect.Delivery{
		Write: func(w io.Writer) error { return declcfg.WriteJSON(content, w) },
		Image: r.ShellImage, Unpack: "cat > /run-catalog/catalog.json", Folder: "/run-catalog",
	}, r.Restricted))
	if err == nil {
		err = r.awaitPod(ctx, pod)
	}
	if err == nil {
		err = r.patch(ctx, ref, object{"spec": object{"address": net.JoinHostPort(pod.Status.PodIP, fmt.Sprint(grpcPort))}})
	}
	for _, old := range earlier {
		if owners := old.GetOwnerReferences(); err == nil && len(owners) > 0 && owners[0].UID == source.GetUID() {
			err = r.Delete(ctx, r.Ref("v1", "Pod", old.GetName()), old.GetUID())
		}
	}
	return err
}

func (r *Run) newSource() *v1alpha1.CatalogSource {
	source := &v1alpha1.CatalogSource{ObjectMeta: r.marked(), Spec: v1alpha1.CatalogSourceSpec{SourceType: v1alpha1.SourceTypeGrpc, DisplayName: r.Package, Publisher: "opwright"}}
	if r.PullSecret != "" {
		source.Spec.Secrets = []string{r.PullSecret}
	}
	if r.Restricted {
		source.Spec.GrpcPodConfig = &v1alpha1.GrpcPodConfig{SecurityContextConfig: v1alpha1.Restricted}
	}
	return source
}

// serveIndex offers a user's own index as it is, so that OLM finds dependencies there and no entry is lost.
func (r *Run) serveIndex(ctx context.Context) error {
	ref := r.olm(v1alpha1.CatalogSourceKind, r.Package+indexSuffix)
	if there, err := r.Find(ctx, ref); r.IndexImage == OpmImage || there != nil || err != nil {
		return err
	}
	source := r.newSource()
	source.Spec.Image = r.IndexImage
	_, err := r.Make(ctx, ref, source)
	return err
}

func (r *Run) newPod(owners []metav1.OwnerReference) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: r.marked(), Spec: corev1.PodSpec{
		ServiceAccountName: r.Account, AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{
			Name: "registry", Image: r.IndexImage, ImagePullPolicy: r.PullPolicy, TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			Command:        []string{"opm", "serve", "/run-catalog", "--port", fmt.Sprint(grpcPort)},
			Ports:          []corev1.ContainerPort{{Name: "grpc", ContainerPort: grpcPort}},
			ReadinessProbe: &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(grpcPort)}}},
		}},
	}}
	pod.Name, pod.OwnerReferences = r.catalogName()+"-"+rand.String(5), owners
	if r.PullSecret != "" {
		pod.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: r.PullSecret}}
	}
	return pod
}

// awaitPod leaves the pod as it is when ready.
func (r *Run) awaitPod(ctx context.Context, pod *corev1.Pod) error {
	return r.Await(ctx, "the catalog", func() (string, error) {
		now, err := r.Core.Pods(r.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		*pod = *now
		return connect.PodObstacle(pod), nil
	})
}
