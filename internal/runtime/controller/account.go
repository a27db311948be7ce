package controller

import (
	"fmt"
	"strings"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/opwright/opwright/internal/kube/cluster"
)

// useAccount gives a pass the account that watches.yaml names, if it names one.
func (l *loop) useAccount(p *Pass) (err error) {
	switch {
	case l.ServiceAccount == "":
		p.Acting = p.Client
		return nil
	case p.Owner.Namespace == "":
		return fmt.Errorf("serviceAccount names an account of the resource's namespace, but a %s has none: "+
			"remove that key from watches.yaml, or give the CRD `scope: Namespaced`", p.Owner.Kind)
	}
	p.Account = serviceaccount.MakeUsername(p.Owner.Namespace, l.ServiceAccount)
	p.Acting, err = p.Client.As(p.Account)
	return err
}

// OperatorLacks returns advice if err is a permission that the operator itself lacks, and otherwise nil.
// What a tenant's account lacks is her concern, and must not make the operator unready for everyone.
func (p *Pass) OperatorLacks(err error) error {
	missing := cluster.MissingPermission(err)
	if missing != nil && p.Account != "" && strings.Contains(missing.Error(), `"`+p.Account+`"`) {
		return nil
	}
	return missing
}
