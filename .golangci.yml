version: "2"
linters:
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      locale: ""
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/opwright/opwright]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
