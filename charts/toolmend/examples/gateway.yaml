# A gateway for production, in front of two servers. Needs the Prometheus Operator.
form: gateway

settings:
  UPSTREAM: http://vllm:8000
  MODE: observe

routes:
  - MODEL: "*deepseek*"
    UPSTREAM: http://trtllm:8000
    MODE: auto

# Long answers get five minutes to finish when a pod is replaced.
process:
  DRAIN_DELAY: 5s
  DRAIN_TIMEOUT: 5m
terminationGracePeriodSeconds: 315

topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {app.kubernetes.io/name: toolmend}

podDisruptionBudget: {enabled: true}
autoscaling: {enabled: true}
podMonitor: {enabled: true}
alerts: {enabled: true}
dashboard: {enabled: true}
