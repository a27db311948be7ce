package cluster

import (
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/opwright/opwright/internal/kube"
)

// Load reads the kubeconfig.
func Load(c kube.Choice) (config *rest.Config, namespace string, err error) {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{CurrentContext: c.Context}
	rules.ExplicitPath, overrides.Context.Namespace = c.Kubeconfig, c.Namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	if config, err = loader.ClientConfig(); err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("there is no cluster to work on: set KUBECONFIG, or give --kubeconfig: %w", err)
	}
	return config, namespace, nil
}
