package sandbox

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/opwright/opwright/internal/kube/cluster"
)

// Cluster is any cluster, as the user of a kubeconfig's current context.
type Cluster struct {
	*cluster.Client
	Kubeconfig string
	Config     *rest.Config
}

// Connect reads one kubeconfig file, and never falls back on another.
func Connect(kubeconfig string) (*Cluster, error) {
	c := &Cluster{Kubeconfig: kubeconfig}
	loaded, err := c.load()
	if err == nil {
		c.Config, err = clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig %s: %w", kubeconfig, err)
	}
	c.Client, err = cluster.Connect(c.Config, "kubectl")
	return c, err
}

func (c *Cluster) load() (*api.Config, error) {
	config, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: c.Kubeconfig}).Load()
	if err != nil {
		return nil, err
	}
	return config, api.MinifyConfig(config)
}

// WriteKubeconfig writes one whose only credential is that of a service account.
func (c *Cluster) WriteKubeconfig(ctx context.Context, namespace, account, path string) error {
	token, err := c.Core.ServiceAccounts(namespace).CreateToken(ctx, account, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("getting a token for the service account %s/%s: %w", namespace, account, err)
	}
	config, err := c.load()
	if err != nil {
		return err
	}
	current := config.Contexts[config.CurrentContext]
	current.AuthInfo, current.Namespace = account, namespace
	config.AuthInfos = map[string]*api.AuthInfo{account: {Token: token.Status.Token}}
	return clientcmd.WriteToFile(*config, path)
}
