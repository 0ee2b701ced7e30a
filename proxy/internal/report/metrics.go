package report

import (
	"runtime"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/toolmend/toolmend/internal/capture"
	"github.com/toolmend/toolmend/proxy/internal/budget"
	"github.com/toolmend/toolmend/rewrite"
)

// A Reporter has the metrics, the log and the captures. No label has a value that a client chooses, and every
// series exists from the start.
type Reporter struct {
	Registry *prometheus.Registry
	log      *zap.Logger
	captures *capture.Store // nil if capture is off

	requests, repairs, retries, failures, reloads *prometheus.CounterVec
	checked, retryTokens, denied                  *prometheus.CounterVec
	open, streams                                 *prometheus.GaugeVec
	hold                                          *prometheus.HistogramVec
	reloaded                                      prometheus.Gauge
	answers                                       answerMetrics
	notStored                                     prometheus.Counter
}

// New registers the series that belong to no route.
func New(version string, log *zap.Logger, captures *capture.Store, b *budget.Budget) *Reporter {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	m := &Reporter{
		Registry: registry, log: log, captures: captures, answers: newAnswerMetrics(with),
		requests:    counter("toolmend_requests_total", "Requests that have ended, by the class of their status.", "route", "code"),
		repairs:     counter("toolmend_repairs_total", "Repairs by kind; in observe mode, those that repair would make.", "route", "kind"),
		retries:     counter("toolmend_retries_total", "Further generations asked for.", "route", "reason"),
		checked:     counter("toolmend_checked_calls_total", "Tool calls of all generations, by what checking them against their schemas found.", "route", "result"),
		retryTokens: counter("toolmend_retry_tokens_total", "Output tokens of the generations that were given up; their chunks where the upstream gave no usage.", "route"),
		denied:      counter("toolmend_retries_denied_total", "Requests that were not asked again because the upstream's retry budget was used up.", "route"),
		failures:    counter("toolmend_failures_total", "Requests that ended in an error, also inside a stream.", "route", "reason"),
		reloads:     counter("toolmend_config_reloads_total", "Changes of the settings file.", "result"),
		open:        gauge("toolmend_open_requests", "Requests under way.", "route"),
		streams:     gauge("toolmend_open_streams", "Event streams under way.", "route"),
		hold: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "toolmend_hold_duration_seconds",
			Help:    "For each stream, the longest time in which the upstream had sent bytes and the client had got none.",
			Buckets: []float64{0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120},
		}, []string{"route"}),
	}
	m.reloaded = gauge("toolmend_config_last_reload_successful", "0 while the settings file is bad, and otherwise 1.").WithLabelValues()
	m.reloaded.Set(1)
	m.notStored = counter("toolmend_store_write_failures_total", "Responses that were answered, but could not be stored.").WithLabelValues()
	m.reloads.WithLabelValues("ok")
	m.reloads.WithLabelValues("error")
	gauge("toolmend_build_info", "Always 1.", "version", "go_version").WithLabelValues(version, runtime.Version()).Set(1)
	gauge("toolmend_budget_limit_bytes", "The budget for all that clients make toolmend hold.").WithLabelValues().Set(float64(b.Limit))
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "toolmend_budget_used_bytes", Help: "Bytes charged for connections, requests and answers."},
		func() float64 { return float64(b.Used.Load()) })
	dropped := func() float64 { return 0 }
	if core, ok := log.Core().(interface{ DroppedLines() uint64 }); ok {
		dropped = func() float64 { return float64(core.DroppedLines()) }
	}
	with.NewCounterFunc(prometheus.CounterOpts{Name: "toolmend_log_lines_dropped_total", Help: "Log lines that their reader did not take."}, dropped)
	return m
}

// Reloaded counts a change of the settings file, which is bad if there is an error.
func (m *Reporter) Reloaded(err error) {
	result, good := "ok", 1.0
	if err != nil {
		result, good = "error", 0
	}
	m.reloads.WithLabelValues(result).Inc()
	m.reloaded.Set(good)
}

// NotStored reports a response that the store has not taken.
func (m *Reporter) NotStored(err error) {
	m.notStored.Inc()
	m.log.Warn("response not stored", zap.NamedError("cause", err))
}

// A Route reports the requests of one route.
type Route struct {
	Open, Streams prometheus.Gauge // the exchange raises them, and Report lowers them

	reporter            *Reporter
	name                string
	requests            [5]prometheus.Counter
	retryTokens, denied prometheus.Counter
	repairs, checked    map[string]prometheus.Counter
	retries, failures   map[rewrite.Reason]prometheus.Counter
	hold                prometheus.Observer
	answers             answerSeries
}

// Route registers the series of a route.
func (m *Reporter) Route(name string) *Route {
	r := &Route{
		reporter: m, name: name, answers: m.answers.of(name),
		repairs: map[string]prometheus.Counter{}, retries: map[rewrite.Reason]prometheus.Counter{}, failures: map[rewrite.Reason]prometheus.Counter{},
		Open: m.open.WithLabelValues(name), Streams: m.streams.WithLabelValues(name), hold: m.hold.WithLabelValues(name),
	}
	r.retryTokens, r.denied, r.checked = m.retryTokens.WithLabelValues(name), m.denied.WithLabelValues(name), map[string]prometheus.Counter{}
	for _, result := range rewrite.CheckResults() {
		r.checked[result] = m.checked.WithLabelValues(name, result)
	}
	for i := range r.requests {
		r.requests[i] = m.requests.WithLabelValues(name, strconv.Itoa(i+1)+"xx")
	}
	for _, kind := range rewrite.RepairKinds() {
		r.repairs[kind] = m.repairs.WithLabelValues(name, kind)
	}
	for _, reason := range rewrite.Reasons() {
		r.failures[reason] = m.failures.WithLabelValues(name, string(reason))
	}
	for _, reason := range rewrite.RetryReasons() {
		r.retries[reason] = m.retries.WithLabelValues(name, string(reason))
	}
	return r
}

func (r *Route) countEnd(status int, f *rewrite.Failure) {
	r.requests[min(max(status/100, 1), 5)-1].Inc()
	if f != nil {
		r.failures[f.Reason].Inc()
	}
}

func (r *Route) count(o *Outcome) {
	r.Open.Dec()
	r.countEnd(o.Status, o.Failure)
	r.answers.count(o.Answer, o.FirstToken)
	if o.Streamed {
		r.Streams.Dec()
	}
	if o.Hold != nil {
		r.hold.Observe(o.Hold.Seconds())
	}
	for kind, n := range o.Repairs {
		r.repairs[kind].Add(float64(n))
	}
	for _, result := range o.Checks {
		r.checked[result].Inc()
	}
	r.retryTokens.Add(float64(o.RetryTokens))
	if o.RetryDenied {
		r.denied.Inc()
	}
	for _, reason := range o.Retries {
		r.retries[reason].Inc()
	}
}
