{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "toolmend.metadata" . | nindent 2 }}
    {{- with .Values.podMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "toolmend.podLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: toolmend-admin
      path: /metrics
      interval: {{ .Values.podMonitor.interval }}
{{- end }}
