version: "2"
linters:
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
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
