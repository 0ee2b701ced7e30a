# Uses the values that no example does.
image: {repository: registry.example/toolmend, tag: 20260101}
imagePullSecrets: [{name: registry}]
settings:
  UPSTREAM: vllm:8000/v1
  MODE: off
  LOG_LEVEL: warn
routes:
  - {MODEL: "*Qwen3 #1's $HOME*", MODE: reparse, PARSER: qwen3, THINKING: on, KEEPALIVE: 0}
  - {PATH: /v1/messages*, UPSTREAM: "unix:///run/engine/llm.sock", RETRIES: 1000000, TRANSLATE: "messages,responses"}
process: {MAX_CALL_BYTES: 1048576, PPROF: true, CAPTURE_DIR: /capture, MEMORY_BUDGET: 256Mi}
port: 9090
adminPort: 9091
extraEnv: [{name: SSL_CERT_FILE, value: /run/engine/ca.crt}]
extraVolumeMounts: [{name: engine, mountPath: /run/engine}]
extraVolumes: [{name: engine, emptyDir: {}}]
captureVolume: {persistentVolumeClaim: {claimName: captures}}
replicas: 0
strategy: {type: Recreate}
podLabels: {team: agents}
podAnnotations: {example.com/owner: agents}
podSecurityContext: {fsGroup: 65532}
serviceAccountName: agents
priorityClassName: high
runtimeClassName: nvidia
nodeSelector: {pool: cpu}
tolerations: [{key: gpu, operator: Exists}]
affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {}}}]}}
fullnameOverride: mender
service: {type: LoadBalancer, port: 80, annotations: {example.com/internal: "true"}}
podDisruptionBudget: {enabled: true, maxUnavailable: 25%}
podMonitor: {enabled: true, labels: {release: prometheus}}
alerts: {enabled: true, labels: {release: prometheus}, selector: 'job="mine"'}
dashboard: {enabled: true}
