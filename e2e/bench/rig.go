//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const maxAnswerBytes = 256 << 20

// A rig is one running proxy, with the upstream behind it and a client in front.
type rig struct {
	*process
	proxy    proxy
	upstream *upstream
	client   *http.Client
}

func newRig(p proxy, child *process, up *upstream) *rig {
	return &rig{child, p, up, &http.Client{Transport: &http.Transport{DisableCompression: true}}}
}

// A stream is one request and the turn that answers it.
type stream struct {
	api     api
	request string
	turn    *turn             // nil before a real server
	onRead  func(body []byte) // if set, sees the answer so far after each read
	body    []byte
}

func repeat(n int, s stream) []*stream {
	streams := make([]*stream, n)
	for i := range streams {
		streams[i] = new(s)
	}
	return streams
}

// run opens the streams, gap apart, and reads all to their ends. The first failure stops the rest.
func (r *rig) run(ctx context.Context, streams []*stream, gap time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var open sync.WaitGroup
	for i, s := range streams {
		open.Go(func() {
			if err := r.receive(ctx, s); err != nil {
				cancel(fmt.Errorf("stream %d of %d: %w", i+1, len(streams), err))
			}
		})
		sleep(ctx, gap)
	}
	open.Wait()
	return context.Cause(ctx)
}

func (r *rig) receive(ctx context.Context, s *stream) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+r.listen+s.api.path, strings.NewReader(s.request))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if s.turn != nil {
		req.Header.Set(turnHeader, r.upstream.offer(s.turn))
	}
	return r.fetch(req, s)
}

func (r *rig) askAdmin(ctx context.Context, path string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+r.admin+path, nil)
	if err != nil {
		return "", err
	}
	var answer strings.Builder
	err = r.fetch(req, &answer)
	return answer.String(), err
}

func (r *rig) fetch(req *http.Request, w io.Writer) error {
	res, err := r.client.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(res.Body, 300))
		return fmt.Errorf("%s: %s: %s", req.URL.Path, res.Status, reason)
	}
	_, err = io.Copy(w, res.Body)
	return err
}

// Write collects the answer.
func (s *stream) Write(p []byte) (int, error) {
	if len(s.body) > maxAnswerBytes {
		return 0, errors.New("the answer does not end")
	}
	s.body = append(s.body, p...)
	if s.onRead != nil {
		s.onRead(s.body)
	}
	return len(p), nil
}

// check examines finished streams. It is apart from run so that decoding them does not compete with the proxy.
func (r *rig) check(streams []*stream) (err error) {
	for i, s := range streams {
		if r.proxy == toolmend {
			err = checkParsed(s.body, s.turn, s.api)
		} else {
			err = checkCopied(s.body, s.turn)
		}
		if err != nil {
			return fmt.Errorf("stream %d of %d: %w", i+1, len(streams), err)
		}
	}
	return nil
}

// cost runs the batches one after another, checks them, and returns the CPU time that the proxy spent.
func (r *rig) cost(ctx context.Context, gap time.Duration, batches ...[]*stream) (time.Duration, error) {
	start := r.cpu()
	for _, streams := range batches {
		if err := r.run(ctx, streams, gap); err != nil {
			return 0, err
		}
	}
	spent := r.cpu() - start
	for _, streams := range batches {
		if err := r.check(streams); err != nil {
			return 0, err
		}
	}
	return spent, nil
}

// warmUp sends one short turn, which keeps work that a process does only once out of the figures.
func (r *rig) warmUp(ctx context.Context, protocol api, write func(words []string) *turn) error {
	_, err := r.cost(ctx, 0, []*stream{{api: protocol, request: protocol.body(shortPrompt), turn: write(words(10, 1))}})
	return err
}
