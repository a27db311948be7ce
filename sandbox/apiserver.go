package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/pflag"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	serveroptions "k8s.io/kubernetes/cmd/kube-apiserver/app/options"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, userGroups: ["system:serviceaccounts"]}
`

type apiServer struct {
	admin  *rest.Config
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done closes
}

func (s *apiServer) stop() {
	s.cancel()
	<-s.done
}

func startAPIServer(dir, etcd string, o options) (*apiServer, error) {
	token, err := kept(filepath.Join(dir, "token"), func() ([]byte, error) { return []byte(rand.Text()), nil })
	if err != nil {
		return nil, err
	}
	args, err := serverArgs(dir, string(token), o.auditLog)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(o.port)))
	if err != nil {
		return nil, err
	}
	completed, err := completeOptions(append(args, "--etcd-servers="+etcd), listener)
	if err != nil {
		return nil, err
	}
	ca, err := os.ReadFile(completed.SecureServing.ServerCert.CertKey.CertFile)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &apiServer{cancel: cancel, done: make(chan struct{}), admin: &rest.Config{
		Host: "https://" + listener.Addr().String(), BearerToken: string(token), QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: ca}, WarningHandler: rest.NoWarnings{},
	}}
	go func() {
		defer close(server.done)
		server.err = runAPIServer(ctx, completed, o.simulatePods)
	}()
	return server, nil
}

// runAPIServer takes the steps of app.Run, which has no place for a handler of ours.
func runAPIServer(ctx context.Context, o serveroptions.CompletedOptions, simulatesExec bool) error {
	config, err := app.NewConfig(o)
	if err != nil {
		return err
	}
	if outermost := &config.Aggregator.GenericConfig.Config; simulatesExec {
		build := outermost.BuildHandlerChainFunc
		outermost.BuildHandlerChainFunc = func(handler http.Handler, c *genericserver.Config) http.Handler {
			return build(simulateExec(handler), c)
		}
	}
	completed, err := config.Complete()
	if err != nil {
		return err
	}
	server, err := app.CreateServerChain(completed)
	if err != nil {
		return err
	}
	prepared, err := server.PrepareRun()
	if err != nil {
		return err
	}
	return prepared.Run(ctx)
}

// serverArgs writes the files that the API server reads, and returns its flags.
func serverArgs(dir, token, auditLog string) ([]string, error) {
	in := func(name string) string { return filepath.Join(dir, name) }
	_, err := kept(in("accounts.key"), keyutil.MakeEllipticPrivateKeyPEM)
	err = errors.Join(err,
		os.WriteFile(in("tokens.csv"), fmt.Appendf(nil, "%s,admin,admin,system:masters\n", token), 0o600),
		os.WriteFile(in("audit.yaml"), []byte(auditPolicy), 0o600),
	)
	args := []string{
		"--cert-dir=" + in("certs"),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--token-auth-file=" + in("tokens.csv"), "--anonymous-auth=false", "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + in("accounts.key"), "--service-account-signing-key-file=" + in("accounts.key"),
		"--service-cluster-ip-range=10.96.0.0/16", "--allow-privileged", "--profiling=false",
		// Its finalizers are removed by controllers that do not run here.
		"--disable-admission-plugins=StorageObjectInUseProtection",
		// Otherwise any open watch delays the exit by a minute.
		"--shutdown-watch-termination-grace-period=1s", "--shutdown-send-retry-after",
	}
	if auditLog != "" {
		// Readers follow the file, so it must not be rotated at the usual 100 MB.
		args = append(args, "--audit-policy-file="+in("audit.yaml"), "--audit-log-path="+auditLog, "--audit-log-maxsize=1000000")
	}
	return args, err
}

func completeOptions(args []string, listener net.Listener) (serveroptions.CompletedOptions, error) {
	o := serveroptions.NewServerRunOptions()
	flags := pflag.NewFlagSet("kube-apiserver", pflag.ContinueOnError)
	for _, set := range o.Flags().FlagSets {
		flags.AddFlagSet(set)
	}
	if err := errors.Join(flags.Parse(args), o.GenericServerRunOptions.ComponentGlobalsRegistry.Set()); err != nil {
		return serveroptions.CompletedOptions{}, err
	}
	o.SecureServing.Listener, o.SecureServing.BindPort = listener, listener.Addr().(*net.TCPAddr).Port
	completed, err := o.Complete(context.Background())
	if err != nil {
		return completed, err
	}
	return completed, errors.Join(completed.Validate()...)
}
