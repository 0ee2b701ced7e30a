{{- include "toolmend.validate" . -}}
{{- /* No pod carries a checksum of this file: toolmend reloads it, and a rollout would restart the model. */ -}}
{{- $settings := deepCopy .Values.settings -}}
{{- $_ := set $settings "UPSTREAM" ($settings.UPSTREAM | default (printf "http://127.0.0.1:%d" (int .Values.engine.port))) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "toolmend.metadata" . | nindent 2 }}
data:
  {{- /* Beside the settings, so that a PARSER and its file reach a pod together. */}}
  {{- range $name, $text := .Values.formats }}
  {{ quote $name }}: {{ quote $text }}
  {{- end }}
  toolmend.env: |
    {{- if .Values.formats }}
    TOOLMEND_FORMATS="/etc/toolmend"
    {{- end }}
    {{- range $name, $value := $settings }}
    TOOLMEND_{{ $name }}="{{ include "toolmend.value" $value }}"
    {{- end }}
    {{- range $n, $route := .Values.routes }}
    {{- range $name, $value := $route }}
    TOOLMEND_ROUTE_{{ $n }}_{{ $name }}="{{ include "toolmend.value" $value }}"
    {{- end }}
    {{- end }}
