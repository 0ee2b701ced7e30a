package tracing

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

type settings struct {
	collector collector
	sampler   sampler
	batches   batches
	resource  map[string]string
}

// settings returns nil and no error if no traces are asked for.
func (e environment) settings(version string) (*settings, error) {
	exporters, endpoint := e.get("OTEL_TRACES_EXPORTER"), e.ofExporter("ENDPOINT")
	switch {
	case e.get("OTEL_SDK_DISABLED").word() == "true", slices.Contains(exporters.words(), "none"), exporters.value == "" && endpoint.value == "":
		return nil, nil
	case exporters.value != "" && !slices.Contains(exporters.words(), "otlp"):
		return nil, exporters.unsupported("otlp or none")
	}
	s := &settings{collector: collector{headers: http.Header{}}, resource: map[string]string{"service.name": "toolmend", "service.version": version}}
	c := &s.collector
	err := errors.Join(c.readURL(endpoint), e.ofExporter("HEADERS").pairs(c.headers.Add), c.readEncoding(e), c.readTimeout(e), c.readTLS(e),
		s.sampler.read(e), s.batches.read(e), s.readResource(e))
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (c *collector) readURL(v variable) error {
	u, err := url.Parse(cmp.Or(v.value, "http://localhost:4318"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return fmt.Errorf("%s: want a URL such as http://collector:4318", v.name)
	}
	if !strings.Contains(v.name, "_TRACES_") {
		u = u.JoinPath("v1/traces")
	}
	c.url = u
	return nil
}

func (c *collector) readEncoding(e environment) error {
	if v := e.ofExporter("PROTOCOL"); v.value != "" && v.word() != "http/protobuf" {
		return v.unsupported("http/protobuf, for which collectors listen on port 4318")
	}
	v := e.ofExporter("COMPRESSION")
	if !slices.Contains([]string{"", "none", "gzip"}, v.word()) {
		return v.unsupported("gzip or none")
	}
	c.gzip = v.word() == "gzip"
	return nil
}

// readTimeout takes the shorter of two limits on the same thing.
func (c *collector) readTimeout(e environment) error {
	ofExporter, err := e.ofExporter("TIMEOUT").milliseconds(0, 10_000)
	ofBatch, errOfBatch := e.get("OTEL_BSP_EXPORT_TIMEOUT").milliseconds(0, 30_000)
	c.timeout = cmp.Or(min(ofExporter, ofBatch), ofExporter, ofBatch)
	return errors.Join(err, errOfBatch)
}

func (c *collector) readTLS(e environment) error {
	if v := e.ofExporter("CERTIFICATE"); v.value != "" {
		roots, err := os.ReadFile(v.value)
		if err != nil {
			return fmt.Errorf("%s: %w", v.name, err)
		}
		c.tls.RootCAs = x509.NewCertPool()
		if !c.tls.RootCAs.AppendCertsFromPEM(roots) {
			return fmt.Errorf("%s: %s holds no PEM certificate", v.name, v.value)
		}
	}
	// The code that signs with private keys would be resident in every process.
	if v := e.ofExporter("CLIENT_CERTIFICATE"); v.value != "" {
		return v.unsupported("none, with any credentials in OTEL_EXPORTER_OTLP_HEADERS")
	}
	return nil
}

func (s *sampler) read(e environment) error {
	v, argument := e.get("OTEL_TRACES_SAMPLER"), e.get("OTEL_TRACES_SAMPLER_ARG")
	var kind string
	kind, s.parentBased = strings.CutPrefix(cmp.Or(v.word(), "parentbased_always_on"), "parentbased_")
	switch kind {
	case "always_on":
		s.ratio = 1
	case "always_off":
		s.ratio = 0
	case "traceidratio":
		ratio, err := strconv.ParseFloat(cmp.Or(argument.value, "1"), 64)
		if inRange := ratio >= 0 && ratio <= 1; err != nil || !inRange {
			return argument.unsupported("a ratio from 0 to 1")
		}
		s.ratio = ratio
	default:
		return v.unsupported("always_on, always_off or traceidratio, with or without parentbased_")
	}
	return nil
}

func (b *batches) read(e environment) error {
	var errs [3]error
	b.queued, errs[0] = e.get("OTEL_BSP_MAX_QUEUE_SIZE").number(1, 2048)
	b.size, errs[1] = e.get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE").number(1, 512)
	b.delay, errs[2] = e.get("OTEL_BSP_SCHEDULE_DELAY").milliseconds(1, 5000)
	b.size = min(b.size, b.queued)
	return errors.Join(errs[:]...)
}

func (s *settings) readResource(e environment) error {
	err := e.get("OTEL_RESOURCE_ATTRIBUTES").pairs(func(key, value string) { s.resource[key] = value })
	s.resource["service.name"] = cmp.Or(strings.ToValidUTF8(e["OTEL_SERVICE_NAME"], "?"), s.resource["service.name"])
	return err
}

// ignored names what is asked of traces beyond what there is.
func (e environment) ignored() (asked []string) {
	served := map[string][]string{
		"OTEL_TRACES_EXPORTER": {"otlp"},
		"OTEL_PROPAGATORS":     {"tracecontext", "baggage"}, // baggage passes like any header
	}
	for name, value := range e {
		isLimit := strings.HasSuffix(name, "_LIMIT") && !strings.HasPrefix(name, "OTEL_LOGRECORD_")
		if value != "" && (isLimit || strings.HasSuffix(name, "_CONFIG_FILE")) {
			asked = append(asked, name)
		}
		for _, word := range e.get(name).words() {
			if served[name] != nil && !slices.Contains(served[name], word) {
				asked = append(asked, name+"="+word)
			}
		}
	}
	slices.Sort(asked)
	return asked
}
