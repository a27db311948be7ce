version: "2"
linters:
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    depguard:
      # docs/architecture.md explains the layout that these rules hold. Tests may start a sandbox from anywhere.
      rules:
        runtime:
          files: ["**/internal/runtime/**", "**/cmd/*-operator/**", "!$test"]
          deny:
            - {pkg: github.com/opwright/opwright/internal/kit, desc: code that ships in a pod does not import the kit}
            - {pkg: github.com/opwright/opwright/internal/olm, desc: code that ships in a pod does not import the kit}
        kit:
          files: ["**/internal/kit/**", "**/internal/olm/**", "**/cmd/opwright/**"]
          deny:
            - {pkg: github.com/opwright/opwright/internal/runtime, desc: the kit starts a runtime as a program and shares formats with it}
        shared:
          files: ["**/internal/{kube,format,chart,oci,fsutil,yamledit,version}/**", "**/trigger/**", "!$test"]
          deny:
            - {pkg: github.com/opwright/opwright/internal/runtime, desc: shared code imports neither side}
            - {pkg: github.com/opwright/opwright/internal/kit, desc: shared code imports neither side}
            - {pkg: github.com/opwright/opwright/internal/olm, desc: shared code imports neither side}
        pure:
          files: ["**/internal/{format,chart,oci,fsutil,yamledit}/**", "**/internal/kube/{redact,status,objects}/**", "**/internal/kube/*.go"]
          deny:
            - {pkg: k8s.io/client-go, desc: this code needs no cluster}
            - {pkg: github.com/opwright/opwright/internal/kube/cluster, desc: this code needs no cluster}
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test reads better when it names the object that it checks.
      - {path: _test\.go, linters: [unparam], text: always receives}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/opwright/opwright]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
