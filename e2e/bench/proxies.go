//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// A proxy is one of the programs under test.
type proxy int

const (
	toolmend proxy = iota
	nginx
	reverseProxy
	proxyCount
)

func (p proxy) String() string {
	return [...]string{"toolmend", "nginx", "httputil.ReverseProxy"}[p]
}

// start runs the proxy in front of upstream. It inherits no environment, and only toolmend takes the settings.
func (p proxy) start(ctx context.Context, o *options, upstream string, settings []string) (*process, error) {
	listen, admin, err := freeAddresses()
	if err != nil {
		return nil, err
	}
	child, env := &process{listen: listen}, []string{}
	var cmd *exec.Cmd
	switch p {
	case nginx:
		file := filepath.Join(o.workDir, "nginx.conf")
		if err := os.WriteFile(file, fmt.Appendf(nil, nginxConfig, listen, upstream), 0o600); err != nil {
			return nil, err
		}
		cmd = exec.Command("nginx", "-p", o.workDir, "-c", file)
	case reverseProxy:
		cmd = exec.Command("/proc/self/exe", reverseProxyCommand, listen, upstream)
	default:
		cmd, child.admin = &exec.Cmd{Path: o.binary}, admin
		// Of two values the later wins, so -env overrides a figure's settings but not these addresses.
		env = slices.Concat(settings, o.env, []string{"TOOLMEND_LISTEN=" + listen, "TOOLMEND_ADMIN_LISTEN=" + admin, "TOOLMEND_UPSTREAM=" + upstream})
	}
	cmd.Env = env
	return child, child.start(ctx, cmd, startLimit)
}

// nginxConfig takes the address to listen on and the upstream's URL. Every path is relative, so that it needs no root.
const nginxConfig = `
master_process off;
daemon off;
error_log stderr;
pid nginx.pid;
events {
    worker_connections 16384;
}
http {
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {
        listen %s backlog=4096;
        client_max_body_size 64m;
        location / {
            proxy_buffering off;
            proxy_http_version 1.1;
            proxy_pass %s;
        }
    }
}
`

// reverseProxyCommand is the first argument with which this program runs as its own child.
const reverseProxyCommand = "reverse-proxy"

func serveReverseProxy(listen, upstream string) error {
	target, err := url.Parse(upstream)
	if err != nil {
		return err
	}
	relay := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
		FlushInterval: -1,
	}
	return http.ListenAndServe(listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick answer closes the request's body under the transport, which then cuts the stream.
		_ = http.NewResponseController(w).EnableFullDuplex()
		relay.ServeHTTP(w, r)
	}))
}
