package report

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/toolmend/toolmend/rewrite"
)

// answerMetrics say what the model has done, whether or not it needed mending.
type answerMetrics struct {
	tokens, finishes *prometheus.CounterVec
	firstToken       *prometheus.HistogramVec
}

func newAnswerMetrics(with promauto.Factory) answerMetrics {
	return answerMetrics{
		tokens: with.NewCounterVec(prometheus.CounterOpts{
			Name: "toolmend_tokens_total", Help: "Tokens by the upstream's usage. The cached ones are part of the input.",
		}, []string{"route", "type"}),
		finishes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "toolmend_finishes_total", Help: "Choices that have finished, by chat's finish reason after mending.",
		}, []string{"route", "reason"}),
		firstToken: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "toolmend_time_to_first_token_seconds",
			Help:    "For each stream, the time from the request's head to the upstream's first text, reasoning or call.",
			Buckets: []float64{0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120},
		}, []string{"route"}),
	}
}

// answerSeries are those of one route.
type answerSeries struct {
	input, cached, output prometheus.Counter
	finishes              map[string]prometheus.Counter
	firstToken            prometheus.Observer
}

func (m answerMetrics) of(route string) answerSeries {
	s := answerSeries{
		input: m.tokens.WithLabelValues(route, "input"), cached: m.tokens.WithLabelValues(route, "cached"), output: m.tokens.WithLabelValues(route, "output"),
		finishes: map[string]prometheus.Counter{}, firstToken: m.firstToken.WithLabelValues(route),
	}
	for _, reason := range rewrite.FinishReasons() {
		s.finishes[reason] = m.finishes.WithLabelValues(route, reason)
	}
	return s
}

func (s answerSeries) count(answer rewrite.Summary, firstToken time.Duration) {
	s.input.Add(float64(max(answer.InputTokens, 0)))
	s.cached.Add(float64(max(answer.CachedTokens, 0)))
	s.output.Add(float64(max(answer.OutputTokens, 0)))
	for _, reason := range answer.Finishes {
		s.finishes[reason].Inc()
	}
	if firstToken > 0 {
		s.firstToken.Observe(firstToken.Seconds())
	}
}
