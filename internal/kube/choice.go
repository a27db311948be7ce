package kube

// Choice names a cluster and a namespace, by kubectl's rules.
type Choice struct{ Kubeconfig, Context, Namespace string }
