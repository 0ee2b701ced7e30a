ARG GO_IMAGE=golang:1.26

# Go cross-compiles, so the builder runs natively whatever the target.
FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS
ARG TARGETARCH
ARG VERSION=dev
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /toolmend .

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.title="toolmend" \
      org.opencontainers.image.description="Mends the tool calls of unpatched LLM servers" \
      org.opencontainers.image.version="$VERSION"
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# With the licence notices, when .ci/release supplies the first stage.
COPY --from=build /toolmend* /
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["/toolmend"]
