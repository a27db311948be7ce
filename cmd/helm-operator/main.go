// Command helm-operator runs Helm charts as a Kubernetes operator.
package main

import "github.com/opwright/opwright/internal/runtime/helm"

func main() { helm.Runtime().Main() }
