# docs/deployment.md explains the forms, and docs/configuration.md the settings.

# gateway: a Deployment of its own, in front of settings.UPSTREAM.
# sidecar: a Deployment of the engine below, with toolmend beside it.
# patch:   no pods, but a patch that adds toolmend to a workload from elsewhere.
# library: no pods; a parent chart includes the named templates in its own.
form: gateway

# No image is published: build the Dockerfile and push it to your registry.
image:
  repository: toolmend
  tag: "" # the chart's appVersion if empty
  digest: "" # wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Request settings and LOG_LEVEL, named without TOOLMEND_. Running pods reload them.
settings: {}
#   UPSTREAM: http://vllm:8000
#   MODE: observe
#   DEFAULTS: {temperature: 0.6}
#   OVERRIDES: '{"seed": null}' # as a string, since Helm may drop a null

# Each route has a PATH or a MODEL glob, and any request settings. The first match wins. Running pods reload them.
routes: []
#   - MODEL: "*deepseek*"
#     MODE: reparse

# Your own family files, by file name: --set-file 'formats.acme\.yaml=acme.yaml'. Running pods reload them.
formats: {}

# Process settings. They are the container's environment, so a change restarts the pods.
process: {}
#   MAX_REQUESTS: 2000
#   DRAIN_TIMEOUT: 50s

# A Secret that holds the redis:// or rediss:// URL for stored Responses. Without one, or a URL in process.STORE, each
# replica has its own in memory, and a client that goes on from a response must reach the same replica.
storeSecret:
  name: ""
  key: url

# The toolmend container, in every form.
port: 8080
adminPort: 8081
# Beside an engine: true is an init container that keeps running, false an ordinary container.
nativeSidecar: true
# The requests cover about 2,300 open streams with 100 KB prompts, 150 of them generating at once.
# toolmend sizes its heap and its byte budget from the memory limit. A CPU limit would stall streams.
resources:
  requests:
    cpu: 250m
    memory: 320Mi
  limits:
    memory: 1Gi
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
  seccompProfile:
    type: RuntimeDefault
# The engine starts only after this probe passes, so it must not ask the engine.
startupProbe:
  httpGet: {path: /healthz, port: toolmend-admin}
  periodSeconds: 1
  failureThreshold: 60
# Patient, because restarting a sidecar cuts streams and can restart a whole GPU group.
livenessProbe:
  httpGet: {path: /healthz, port: toolmend-admin}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: toolmend-admin}
  periodSeconds: 5
  timeoutSeconds: 5
# More variables, such as those that turn traces on: [{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector:4318"}]
extraEnv: []
extraVolumeMounts: []
extraVolumes: []
# The volume source behind process.CAPTURE_DIR; an emptyDir if empty.
captureVolume: {}

engine:
  # Beside an engine, settings.UPSTREAM defaults to this port on loopback.
  port: 8000
  # The engine's container in the sidecar form: any fields of a Kubernetes container. See examples/.
  container:
    name: engine
    image: ""
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      runAsGroup: 65532
      allowPrivilegeEscalation: false
      capabilities:
        drop: [ALL]
      seccompProfile:
        type: RuntimeDefault
    # An hour to download and load the model.
    startupProbe:
      httpGet: {path: /health, port: engine}
      periodSeconds: 10
      timeoutSeconds: 5
      failureThreshold: 360
    readinessProbe:
      httpGet: {path: /health, port: engine}
      periodSeconds: 10
      timeoutSeconds: 5
    # A native sidecar outlives the engine, so this wait is what lets open streams finish.
    lifecycle:
      preStop:
        exec:
          command: [sleep, "30"]

# The pods of the gateway and sidecar forms.
replicas: null # 2 gateways, or 1 engine
strategy: {}
# Keep it above DRAIN_DELAY plus DRAIN_TIMEOUT, and above the engine's preStop wait.
terminationGracePeriodSeconds: 60
podLabels: {}
podAnnotations: {}
podSecurityContext: {}
serviceAccountName: ""
priorityClassName: ""
runtimeClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []

fullnameOverride: ""

# Leads to toolmend in this release's pods, in every form. The admin port is left out.
service:
  enabled: true
  type: ClusterIP
  port: 8000
  annotations: {}

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# For the gateway form.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: AverageValue, averageValue: 700m}

# These two need the Prometheus Operator. Its selectors may want labels, such as release: kube-prometheus-stack.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
  severity: warning
  # The share of requests that may fail before an alert fires.
  failureRatio: 0.05
  # Label matchers for this release's series. Empty is the PodMonitor's job.
  selector: ""

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
