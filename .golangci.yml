version: "2"
run:
  build-tags: [e2e, agents, soak]
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
  settings:
    # A package imports only those below it. Each rule names a layer, and the files that may import it:
    # its own, and those of the layers above.
    depguard:
      rules:
        cli:
          deny: [{pkg: github.com/toolmend/toolmend/internal/cli, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,internal/cli/**}"]
        standin:
          deny: [{pkg: github.com/toolmend/toolmend/internal/standin, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,internal/cli/**,internal/standin/**}"]
        naive:
          deny: [{pkg: github.com/toolmend/toolmend/internal/naive, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,internal/cli/**,internal/standin/**,internal/naive/**}"]
        proxy:
          deny: [{pkg: github.com/toolmend/toolmend/proxy$, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,proxy/*.go,internal/cli/**,internal/standin/**,internal/naive/**}"]
        report:
          deny: [{pkg: github.com/toolmend/toolmend/proxy/internal/report, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,proxy/*.go,proxy/internal/report/**,proxy/internal/tracing/**,internal/cli/**,internal/standin/**,internal/naive/**}"]
        store:
          deny: [{pkg: github.com/toolmend/toolmend/proxy/internal/store, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,proxy/*.go,proxy/internal/store/**,internal/cli/**,internal/standin/**,internal/naive/**}"]
        upstream:
          deny: [{pkg: github.com/toolmend/toolmend/proxy/internal/upstream, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,proxy/*.go,proxy/internal/upstream/**,internal/cli/**,internal/standin/**,internal/naive/**}"]
        tracing:
          deny: [{pkg: github.com/toolmend/toolmend/proxy/internal/tracing, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,proxy/*.go,proxy/internal/upstream/**,proxy/internal/tracing/**,internal/cli/**,internal/standin/**,internal/naive/**}"]
        budget:
          deny: [{pkg: github.com/toolmend/toolmend/proxy/internal/budget, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,proxy/**,internal/cli/**,internal/standin/**,internal/naive/**}"]
        http1:
          deny: [{pkg: github.com/toolmend/toolmend/proxy/internal/http1, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,proxy/*.go,proxy/internal/report/**,proxy/internal/upstream/**,proxy/internal/tracing/**,proxy/internal/http1/**,internal/cli/**,internal/standin/**,internal/naive/**}"]
        capture:
          deny: [{pkg: github.com/toolmend/toolmend/internal/capture, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,proxy/**,internal/cli/**,internal/standin/**,internal/naive/**,internal/capture/**}"]
        rewrite:
          deny: [{pkg: github.com/toolmend/toolmend/rewrite$, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,rewrite/*.go,proxy/**,internal/cli/**,internal/standin/**,internal/naive/**,internal/capture/**}"]
        servers:
          deny: [{pkg: github.com/toolmend/toolmend/internal/servers, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,proxy/**,rewrite/**,internal/cli/**,internal/standin/**,internal/naive/**,internal/capture/**,internal/servers/**}"]
        config:
          deny: [{pkg: github.com/toolmend/toolmend/config, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,config/**,proxy/**,rewrite/**,internal/cli/**,internal/standin/**,internal/naive/**,internal/capture/**,internal/servers/**}"]
        parsers:
          deny: [{pkg: github.com/toolmend/toolmend/parsers, desc: it is above this package}]
          files: ["!$test", "!${base-path}/{e2e/**,main.go,config/**,parsers/**,proxy/**,rewrite/**,internal/cli/**,internal/standin/**,internal/naive/**,internal/capture/**,internal/servers/**}"]
        http:
          deny: [{pkg: github.com/valyala/fasthttp, desc: only proxy does I/O for a request}]
          files: ["!$test", "!${base-path}/{e2e/**,proxy/**}"]
    misspell:
      mode: restricted
formatters:
  enable: [gofmt]
