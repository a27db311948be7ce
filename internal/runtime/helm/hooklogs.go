package helm

import (
	"slices"

	"github.com/go-logr/logr"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This much of the end of each container's log is copied.
const (
	hookLogLines = 200
	hookLogBytes = 64 << 10
)

// copyLogs writes the logs of a hook's pods to the operator's, where helm.sh/hook-output-log-policy asks for that.
// As under Helm, logs that cannot be read do not fail the hook.
func (r *hookRunner) copyLogs(h *hook, policy helmrelease.HookOutputLogPolicy) {
	if !slices.Contains(h.OutputLogPolicies, policy) || !h.runs() {
		return
	}
	p := r.pass
	log, pods := logr.FromContextOrDiscard(p.ctx).WithValues("hook", h.String()), p.Acting.Core.Pods(h.ref.Namespace)
	selection := metav1.ListOptions{LabelSelector: "job-name=" + h.ref.Name}
	if h.ref.Kind == "Pod" {
		selection = metav1.ListOptions{FieldSelector: "metadata.name=" + h.ref.Name}
	}
	list, err := pods.List(p.ctx, selection)
	if err != nil {
		log.Info("The hook's log cannot be read", "error", err.Error())
		return
	}
	for _, pod := range list.Items {
		for _, container := range pod.Spec.Containers {
			options := &corev1.PodLogOptions{Container: container.Name, TailLines: new(int64(hookLogLines)), LimitBytes: new(int64(hookLogBytes))}
			text, err := pods.GetLogs(pod.Name, options).DoRaw(p.ctx)
			if err != nil {
				log.Info("The hook's log cannot be read", "pod", pod.Name, "container", container.Name, "error", err.Error())
				continue
			}
			log.Info("Hook output", "pod", pod.Name, "container", container.Name, "output", p.mask(string(text)))
		}
	}
}
