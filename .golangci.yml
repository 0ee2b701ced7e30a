version: "2"
run:
  build-tags: [e2e, soak]
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
  settings:
    misspell:
      mode: restricted
formatters:
  enable: [gofmt]
