package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

const contextName = "opwright-sandbox"

// checkReplaceable keeps the sandbox from overwriting, and later deleting, a file that is not its own.
func checkReplaceable(path string) error {
	config, err := clientcmd.LoadFromFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && (api.IsConfigEmpty(config) || len(config.Clusters) == 1 && config.Clusters[contextName] != nil) {
		return nil
	}
	return fmt.Errorf("%s exists and was not written by a sandbox: give --kubeconfig a new path", path)
}

// writeKubeconfig renames the file into place, so that its appearance means the sandbox is ready.
func writeKubeconfig(path string, admin *rest.Config) error {
	aside := filepath.Join(filepath.Dir(path), fmt.Sprintf(".%s.%d", filepath.Base(path), os.Getpid()))
	err := clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{contextName: {Server: admin.Host, CertificateAuthorityData: admin.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{contextName: {Token: admin.BearerToken}},
		Contexts:       map[string]*api.Context{contextName: {Cluster: contextName, AuthInfo: contextName}},
		CurrentContext: contextName,
	}, aside)
	if err != nil {
		return fmt.Errorf("writing the kubeconfig: %w", err)
	}
	return os.Rename(aside, path)
}
