// Package demo shows three upstream bugs and their repair. It sends real HTTP requests to a stand-in server,
// straight and through the real proxy, and prints what a client ends up with. It needs only the loopback interface.
package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/toolmend/toolmend/config"
	"github.com/toolmend/toolmend/internal/naive"
	"github.com/toolmend/toolmend/internal/standin"
	"github.com/toolmend/toolmend/proxy"
)

const (
	timeout = 30 * time.Second

	intro = `toolmend demo

The server here is a built-in stand-in, not a real one: it runs no model, and passes a fixed reply
through parsers that have the bugs of TensorRT-LLM and vLLM. They stay on. The proxy is the real
one, with only the server's address set. Each request goes over HTTP twice, and the columns show
what a client that works like openai-python 2.29 ends up with.
`
	outro = `
Examine your own server:  toolmend doctor http://HOST:PORT
Put toolmend in front:    TOOLMEND_UPSTREAM=http://HOST:PORT toolmend
`

	weatherTools = `[{"type":"function","function":{"name":"get_weather","parameters":` +
		`{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}}}]`
	capitalFormat = `{"type":"json_schema","json_schema":{"name":"capital","schema":` +
		`{"type":"object","properties":{"capital":{"type":"string"}},"required":["capital"]}}}`
)

// A scene is one bug.
type scene struct {
	title, cause string
	kind         standin.Kind
	format       *standin.Format
	request      naive.Request
	turn         standin.Turn // what the model says, and so what the client should get
}

var (
	weatherRequest = naive.Request{Prompt: "What is the weather in Paris?", Tools: json.RawMessage(weatherTools)}
	weatherCall    = standin.Turn{Calls: []standin.Call{{Name: "get_weather", Arguments: `{"city": "Paris"}`}}}

	scenes = []scene{
		{
			title: "Lost arguments (TensorRT-LLM pull request 21506)",
			cause: "The call ends in the stream's last step, and the server's parser is never flushed.",
			kind:  standin.TRTLLM, format: standin.DeepSeekV31, request: weatherRequest, turn: weatherCall,
		},
		{
			title: "Repeated index (TensorRT-LLM pull request 21468)",
			cause: "One chunk has two entries for one call, and the client makes two calls of them.",
			kind:  standin.TRTLLM, format: standin.DeepSeekV32, request: weatherRequest, turn: weatherCall,
		},
		{
			title: "Structured output fails (vLLM pull request 61574)",
			cause: "The model samples <tool_call> while it reasons, and the JSON grammar rejects that token.",
			kind:  standin.VLLM, format: standin.GLM47,
			request: naive.Request{Prompt: "What is the capital of France?", ResponseFormat: json.RawMessage(capitalFormat)},
			turn:    standin.Turn{Reasoning: "That is Paris.<tool_call>", Text: `{"capital": "Paris"}`},
		},
	}
)

// Run is the demo command. It fails if a client gets a wrong result through the proxy.
func Run(w io.Writer) error { return play(w, scenes) }

func play(w io.Writer, scenes []scene) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	fmt.Fprint(w, intro)
	for i, s := range scenes {
		straight, proxied, err := s.run(ctx)
		if err != nil {
			return fmt.Errorf("start the demo's servers: %w", err)
		}
		fmt.Fprintf(w, "\n%d. %s, %s\n   %s\n\n", i+1, s.title, s.format.Model, s.cause)
		fmt.Fprint(w, sideBySide(straight.lines("Straight to the server"), proxied.lines("Through toolmend")))
		if !proxied.right {
			return errors.New("the result through toolmend is wrong: " + s.title)
		}
	}
	_, err := fmt.Fprint(w, outro)
	return err
}

func (s scene) run(ctx context.Context) (straight, proxied result, err error) {
	upstream, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return straight, proxied, err
	}
	server := http.Server{Handler: standin.New(standin.Options{
		Kind: s.kind, Format: s.format, Reply: standin.Say(s.turn),
		ToolParser: true, ReasoningParser: true, TokensPerStep: 20,
	})}
	// A server that fails to serve shows as an error in its column.
	go func() { _ = server.Serve(upstream) }()
	defer server.Close()

	cfg, err := config.Load([]string{"TOOLMEND_UPSTREAM=http://" + upstream.Addr().String()})
	if err != nil {
		return straight, proxied, err
	}
	p, err := proxy.New(cfg, zap.NewNop(), "demo")
	if err != nil {
		return straight, proxied, err
	}
	front, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return straight, proxied, err
	}
	go func() { _ = p.Serve(front) }()

	straight, proxied = s.ask(ctx, upstream.Addr()), s.ask(ctx, front.Addr())
	now, cancel := context.WithCancel(ctx)
	cancel() // nothing is left to drain
	return straight, proxied, p.Shutdown(now)
}

func (s scene) ask(ctx context.Context, addr net.Addr) result {
	client := naive.Client{
		HTTP:    &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		BaseURL: "http://" + addr.String(),
	}
	request := s.request
	request.Model, request.Stream = s.format.Model, true
	turn, err := client.Chat(ctx, request)
	return result{turn, err, err == nil && turn.Same(s.turn.Assembled())}
}
