package scorecard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/oci"
	"github.com/opwright/opwright/internal/olm/bundle"
)

const (
	testContainer    = "scorecard-test"
	storageContainer = "scorecard-gather"
	maxLog           = 16 << 20
)

// Pods says how a test with an image of its own is run.
type Pods struct {
	Connect                                   func() (*connect.Cluster, error)
	Account, UntarImage, StorageImage, Output string
	Restricted, Keep                          bool
}

func (p Pods) run(ctx context.Context, b *bundle.Bundle, test v1alpha3.TestConfiguration) v1alpha3.TestStatus {
	if known := builtinFor(test); known != nil {
		return known.judge(b)
	}
	status, err := p.runPod(ctx, b, test)
	if err != nil {
		status.Results = append(status.Results, v1alpha3.TestResult{Name: nameOf(test), State: v1alpha3.ErrorState, Errors: []string{err.Error()}})
	}
	return status
}

func (p Pods) runPod(ctx context.Context, b *bundle.Bundle, test v1alpha3.TestConfiguration) (status v1alpha3.TestStatus, err error) {
	c, err := p.Connect()
	if err != nil {
		return status, err
	}
	pod := p.newPod(test)
	if !p.Keep {
		defer func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
			defer cancel()
			err = errors.Join(err, c.Remove(ctx, c.Ref("v1", "Pod", pod.Name)))
		}()
	}
	delivery := connect.Delivery{Write: func(w io.Writer) error { return oci.Tar(w, b.Files) }, Image: p.UntarImage, Unpack: "tar -xm -C /bundle", Folder: "/bundle"}
	if err := c.StartPod(ctx, pod, delivery, p.Restricted); err != nil {
		return status, err
	}
	if err := c.Await(ctx, nameOf(test), func() (string, error) { return unfinished(ctx, c, pod.Name) }); err != nil {
		return status, err
	}
	log, err := c.Core.Pods(c.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: testContainer, LimitBytes: new(int64(maxLog))}).DoRaw(ctx)
	if err != nil {
		return status, fmt.Errorf("reading the log of the pod %s: %w", pod.Name, err)
	}
	if json.Unmarshal(log, &status) != nil || len(status.Results) == 0 {
		return v1alpha3.TestStatus{}, fmt.Errorf("the log of the pod %s must be a TestStatus with results, as JSON, but is: %.2000s", pod.Name, log)
	}
	return status, p.gather(ctx, c, pod.Name, test)
}

func (p Pods) newPod(test v1alpha3.TestConfiguration) *corev1.Pod {
	spec := corev1.PodSpec{
		ServiceAccountName: p.Account, RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(0)),
		Containers: []corev1.Container{{
			Name: testContainer, Image: test.Image, Command: test.Entrypoint,
			Env: []corev1.EnvVar{{Name: "SCORECARD_NAMESPACE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}}}},
		}},
	}
	if folder := test.Storage.Spec.MountPath.Path; folder != "" {
		mounts := []corev1.VolumeMount{{Name: "storage", MountPath: folder}}
		spec.Volumes = []corev1.Volume{{Name: "storage", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		spec.Containers[0].VolumeMounts = mounts
		spec.Containers[0].Env = append(spec.Containers[0].Env, corev1.EnvVar{Name: "SCORECARD_STORAGE", Value: folder})
		spec.Containers = append(spec.Containers, corev1.Container{Name: storageContainer, Image: p.StorageImage, Command: []string{"sleep", "86400"}, VolumeMounts: mounts})
	}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "scorecard-test-" + rand.String(8), Labels: map[string]string{"app": "scorecard-test"}}, Spec: spec}
}

// unfinished looks at the test's own container, because the one for storage never ends.
func unfinished(ctx context.Context, c *connect.Cluster, name string) (string, error) {
	pod, err := c.Core.Pods(c.Namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil && pod.Spec.NodeName == "":
		return cmp.Or(connect.PodObstacle(pod), "the pod "+name+" has no node"), nil
	case err != nil || pod.Status.Phase == corev1.PodSucceeded || slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.Name == testContainer && s.State.Terminated != nil
	}):
		return "", err
	case pod.Status.Phase == corev1.PodFailed:
		return "", errors.New(connect.PodObstacle(pod))
	case pod.Status.Phase == corev1.PodRunning:
		return "the pod " + name + " is running", nil
	}
	return connect.PodObstacle(pod), nil
}

// gather copies what a test has stored.
func (p Pods) gather(ctx context.Context, c *connect.Cluster, pod string, test v1alpha3.TestConfiguration) error {
	folder := test.Storage.Spec.MountPath.Path
	if folder == "" {
		return nil
	}
	address := c.Core.RESTClient().Post().Namespace(c.Namespace).Resource("pods").Name(pod).SubResource("exec").VersionedParams(
		&corev1.PodExecOptions{Container: storageContainer, Command: []string{"tar", "-c", "-C", folder, "."}, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutorForProtocols(c.Config, http.MethodGet, address.String(), "v4.channel.k8s.io")
	if err != nil {
		return err
	}
	archive, into := io.Pipe()
	defer archive.Close()
	go func() {
		into.CloseWithError(executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: into, Stderr: c.Progress}))
	}()
	tree, err := oci.Untar(archive)
	if err == nil {
		_, err = io.Copy(io.Discard, archive)
	}
	if err != nil {
		return fmt.Errorf("copying %s from the pod %s: %w", folder, pod, err)
	}
	// The labels come from the bundle, and must not lead out of the folder.
	return fsutil.Write(path.Join(p.Output, path.Join("/", test.Labels["suite"], test.Labels["test"])), tree)
}
