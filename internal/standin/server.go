// Package standin is an HTTP handler that stands in for an unpatched TensorRT-LLM, vLLM, SGLang or llama.cpp
// server. It runs no model: it is given the model's raw text, cuts that into tokens, and passes them a step at a
// time through small parsers that have the real servers' faults. It shares no code with toolmend's own parsers.
//
// Its llama.cpp follows a real server's output. The other three follow their source code, and were never
// compared with a running one.
//
// A request goes through request.go and refusal.go, prompt.go (the chat template), tokens.go (the engine), answer.go
// (which parser runs), trtllm.go or whole.go (the parsers) and wire.go (each server's JSON). format.go has the model
// families, responses.go TensorRT-LLM's Responses route, and vllm.go vLLM's token ids.
package standin

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// Kind is a server product. The values are those of TOOLMEND_SERVER.
type Kind string

// The kinds.
const (
	TRTLLM   Kind = "trtllm"
	VLLM     Kind = "vllm"
	SGLang   Kind = "sglang"
	LlamaCpp Kind = "llamacpp"
)

// A Version is a release that behaves otherwise than the server's newest, which is the zero value.
type Version string

// TRTLLM12 is TensorRT-LLM 1.2.
const TRTLLM12 Version = "1.2"

// window is the max_model_len that vLLM and SGLang state. It is not enforced.
const window = 131072

// Options are a server's flags and its model.
type Options struct {
	Kind    Kind
	Version Version
	Format  *Format
	Reply   Model

	Name   string // the served model name; "" is the format's own
	APIKey string // "" asks for none

	ToolParser      bool // llama.cpp always has one
	ReasoningParser bool
	IgnoresGrammars bool // TensorRT-LLM without a guided decoding back end
	ContextLength   int  // TensorRT-LLM's max_seq_len; 0 is no limit

	TokensPerStep int           // 0 is 1
	FirstStep     int           // tokens in the first step, which moves all later cuts; 0 is TokensPerStep
	StepDelay     time.Duration // the time that a streamed step takes
	SpellMarkers  bool          // the model writes call markers as several ordinary tokens
	Words         []string      // more tokens for vLLM to decode, which its own model never writes
}

// A Server serves chat completions with one choice, /v1/models and /health; TensorRT-LLM also /v1/responses, and
// vLLM /tokenize and /detokenize.
type Server struct {
	Options
	mux *http.ServeMux
	ids atomic.Uint64
}

// New returns a server. Kind, Format and Reply are required.
func New(o Options) *Server {
	o.Name = cmp.Or(o.Name, o.Format.Model)
	o.TokensPerStep = max(o.TokensPerStep, 1)
	o.FirstStep = cmp.Or(o.FirstStep, o.TokensPerStep)
	o.ToolParser = o.ToolParser || o.Kind == LlamaCpp
	s := &Server{Options: o, mux: http.NewServeMux()}
	s.mux.HandleFunc("GET /health", func(http.ResponseWriter, *http.Request) {})
	s.mux.HandleFunc("GET /v1/models", s.models)
	s.mux.HandleFunc("POST /v1/chat/completions", s.chat)
	if o.Kind == TRTLLM {
		s.mux.HandleFunc("POST /v1/responses", s.responses)
	}
	if o.Kind == VLLM {
		s.mux.HandleFunc("POST /tokenize", s.tokenizeRoute)
		s.mux.HandleFunc("POST /detokenize", s.detokenizeRoute)
	}
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.Kind == LlamaCpp {
		w.Header().Set("Server", "llama.cpp")
	}
	if s.APIKey != "" && r.URL.Path != "/health" && r.Header.Get("Authorization") != "Bearer "+s.APIKey {
		s.fail(w, &failure{status: http.StatusUnauthorized, message: "Invalid API Key"})
		return
	}
	s.mux.ServeHTTP(w, r)
}

func (s *Server) models(w http.ResponseWriter, _ *http.Request) {
	root := ""
	if s.Kind == VLLM || s.Kind == SGLang {
		root = fmt.Sprintf(`,"root":%s,"max_model_len":%d`, Quote(s.Name), window)
	}
	writeJSON(w, http.StatusOK, fmt.Sprintf(`{"object":"list","data":[{"id":%s,"object":"model","created":%d,"owned_by":%q%s}]}`,
		Quote(s.Name), created, dialects[s.Kind].owner, root))
}

func (s *Server) chat(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client has left
	}
	req, refusal := s.readRequest(string(body))
	if refusal != nil {
		s.fail(w, refusal)
		return
	}
	if s.overflows(w, req) {
		return
	}
	a := s.newAnswer(req)
	if req.Stream {
		a.stream(r.Context(), w)
	} else {
		a.whole(w)
	}
}

func (s *Server) newID(prefix string) string { return fmt.Sprintf("%s%09d", prefix, s.ids.Add(1)) }
