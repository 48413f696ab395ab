version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, unparam, nilerr, copyloopvar, usestdlibvars, bodyclose]
  settings:
    misspell:
      ignore-rules: [misspelt]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [lmx]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
