package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"
)

// patience bounds each start and each request.
const patience = 2 * time.Minute

// client opens a connection for each request, since llama-server closes used ones without notice.
var client = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// handedOut holds the addresses that freeAddr has returned, on which a process may be about to listen.
var handedOut sync.Map

// freeAddr returns a loopback host:port on which nothing listens.
func freeAddr() (string, error) {
	for {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		addr := l.Addr().String()
		l.Close()
		if _, taken := handedOut.LoadOrStore(addr, true); !taken {
			return addr, nil
		}
	}
}

// startProcess runs cmd until stop, and returns once healthURL answers 200.
func startProcess(cmd *exec.Cmd, healthURL string) (stop func(), err error) {
	log, err := os.CreateTemp("", "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // an early exit shows in what it no longer answers
		close(exited)
	}()
	stop = func() {
		_ = cmd.Process.Kill() // it may have exited
		<-exited
	}
	defer time.AfterFunc(patience, stop).Stop()
	for {
		if _, err := get(healthURL); err == nil {
			return stop, nil
		}
		select {
		case <-exited:
			return nil, fmt.Errorf("%s did not start:\n%s", cmd.Path, tail(log.Name()))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// tail returns the end of a log, for an error's message.
func tail(path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-3000):])
}

func get(url string) (string, error) {
	res, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if res.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answers %s", url, res.Status)
	}
	return string(body), err
}
