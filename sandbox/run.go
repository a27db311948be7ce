package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-base/version"
	"k8s.io/klog/v2"
)

const startTimeout = 2 * time.Minute

// run serves until ctx ends, then removes everything it wrote outside --data-dir.
func run(ctx context.Context, o options) error {
	if version.Get().Major == "" {
		return errors.New("this binary does not know its Kubernetes version, which charts check: build it with `make build`")
	}
	if !o.verbose {
		klog.SetLogger(logr.Discard())
	}
	dir, closeDir, err := openDataDir(o.dataDir)
	if err != nil {
		return err
	}
	defer closeDir()
	if o.kubeconfig == "" {
		o.kubeconfig = filepath.Join(dir, "kubeconfig")
	}
	if err := checkReplaceable(o.kubeconfig); err != nil {
		return err
	}
	etcd, err := startEtcd(dir, o.verbose)
	if err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	defer etcd.Close()
	server, err := startAPIServer(dir, etcd.Config().AdvertiseClientUrls[0].String(), o)
	if err != nil {
		return fmt.Errorf("starting the API server: %w", err)
	}
	defer server.stop()
	return serve(ctx, server, o)
}

func serve(ctx context.Context, server *apiServer, o options) error {
	client := kubernetes.NewForConfigOrDie(server.admin)
	// The API server exits the process if it is stopped in mid-start, so a signal waits for this.
	if err := server.await(func(ctx context.Context) bool { return isReady(ctx, client) }); err != nil {
		return err
	}
	controllers, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	if err := startControllers(controllers, server.admin, o); err != nil {
		return fmt.Errorf("starting the controllers: %w", err)
	}
	if err := server.await(func(ctx context.Context) bool { return admitsPods(ctx, client) }); err != nil {
		return err
	}
	if err := writeKubeconfig(o.kubeconfig, server.admin); err != nil {
		return err
	}
	defer os.Remove(o.kubeconfig)
	if err := announce(server.admin.Host, o); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case <-server.done:
		return fmt.Errorf("the API server stopped: %w", server.err)
	}
}

func (s *apiServer) await(holds func(context.Context) bool) error {
	err := wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		select {
		case <-s.done:
			return false, s.err
		default:
			return holds(ctx), nil
		}
	})
	if err != nil {
		return fmt.Errorf("the control plane did not become ready (--verbose shows its logs): %w", err)
	}
	return nil
}

func isReady(ctx context.Context, client kubernetes.Interface) bool {
	var code int
	client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).StatusCode(&code)
	return code == http.StatusOK
}

func admitsPods(ctx context.Context, client kubernetes.Interface) bool {
	_, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
	return err == nil
}

func announce(host string, o options) error {
	kubeconfig, err := filepath.Abs(o.kubeconfig)
	if err != nil {
		return err
	}
	if o.output == "json" {
		return json.NewEncoder(os.Stdout).Encode(map[string]any{
			"server": host, "version": version.Get().GitVersion, "kubeconfig": kubeconfig, "simulatesWorkloads": o.simulate,
		})
	}
	workloads := "workloads never become ready (see --simulate-workloads)"
	if o.simulate {
		workloads = "a stand-in marks workloads ready and Jobs done"
	}
	_, err = fmt.Printf("Kubernetes %s is ready at %s\nNo container runs: %s.\nexport KUBECONFIG=%q\n",
		version.Get().GitVersion, host, workloads, kubeconfig)
	return err
}
