// Command collector runs the OpenTelemetry Collector's own OTLP receiver at the address in its argument, and prints
// each batch that it accepts as a line of OTLP/JSON. It is a module of its own, to keep gRPC out of toolmend's.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	metrics "go.opentelemetry.io/otel/metric/noop"
	traces "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: collector HOST:PORT")
	}
	if err := start(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
	select {}
}

func start(ctx context.Context, address string) error {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	if err := confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": address}).Unmarshal(config); err != nil {
		return err
	}
	printer, err := consumer.NewTraces(printBatch)
	if err != nil {
		return err
	}
	quiet := component.TelemetrySettings{Logger: zap.NewNop(), TracerProvider: traces.NewTracerProvider(), MeterProvider: metrics.NewMeterProvider()}
	r, err := factory.CreateTraces(ctx, receiver.Settings{ID: component.NewID(factory.Type()), TelemetrySettings: quiet}, config, printer)
	if err != nil {
		return err
	}
	return r.Start(ctx, host{})
}

func printBatch(_ context.Context, batch ptrace.Traces) error {
	line, err := new(ptrace.JSONMarshaler).MarshalTraces(batch)
	if err == nil {
		_, err = fmt.Printf("%s\n", line)
	}
	return err
}

type host struct{}

func (host) GetExtensions() map[component.ID]component.Component { return nil }
