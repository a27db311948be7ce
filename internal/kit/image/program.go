package image

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/oci"
)

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

func (l layout) program(ctx context.Context, p *project.Project, runtimes, arch string) (files oci.Tree, err error) {
	var program []byte
	if l.kind == project.Go {
		program, err = compile(ctx, p, arch)
	} else {
		program, err = Runtime(l.kind, runtimes, arch)
	}
	return oci.Tree{l.path: {Content: program, Mode: 0o755}}, err
}

// Runtime reads helm-operator or ansible-operator for Linux on an architecture.
func Runtime(kind project.Kind, folder, arch string) ([]byte, error) {
	name := kind.Short() + "-operator"
	for _, path := range []string{filepath.Join(folder, "linux-"+arch, name), filepath.Join(folder, name)} {
		program, _ := os.ReadFile(path)
		if file, err := elf.NewFile(bytes.NewReader(program)); err == nil && file.Machine == machines[arch] && file.Section(".interp") == nil {
			return program, nil
		}
	}
	return nil, fmt.Errorf("%s has no static %s for linux/%s: run `make runtimes` in opwright's repository, or give --runtimes", folder, name, arch)
}

func compile(ctx context.Context, p *project.Project, arch string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "opwright-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "manager")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", path, p.MainPackage())
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch), os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("compiling the operator: %w", err)
	}
	return os.ReadFile(path)
}
