{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "toolmend.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "toolmend.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  toolmend.json: |
    {{- .Files.Get "dashboards/toolmend.json" | nindent 4 }}
{{- end }}
