{{- define "toolmend.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "toolmend.labels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* The name, namespace and labels of an object. More labels may follow. */}}
{{- define "toolmend.metadata" -}}
name: {{ include "toolmend.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "toolmend.labels" . | nindent 2 }}
{{- end -}}

{{/* Marks the pods that run this release's container. The key is toolmend's own, since the pod may not be. */}}
{{- define "toolmend.podLabels" -}}
toolmend/instance: {{ include "toolmend.fullname" . | quote }}
{{- end -}}

{{/* A setting's value as text. Helm holds numbers as floats, and would print 1048576 as 1.048576e+06. */}}
{{- define "toolmend.value" -}}
{{- if kindIs "float64" . }}{{ int64 . }}
{{- else if kindIs "map" . }}{{ toJson . }}
{{- else }}{{ regexReplaceAll "[\r\n]+" (toString . | trim) " " }}
{{- end -}}
{{- end -}}

{{/* Refuses what the schema cannot. */}}
{{- define "toolmend.validate" -}}
{{- $v := .Values -}}
{{- $gateway := eq $v.form "gateway" -}}
{{- if and $gateway (not $v.settings.UPSTREAM) -}}
  {{- fail "the gateway form needs the server's address: --set settings.UPSTREAM=http://my-engine:8000" -}}
{{- end -}}
{{- if and (eq $v.form "sidecar") (not $v.engine.container.image) -}}
  {{- fail "the sidecar form needs engine.container.image: start from a file in examples/" -}}
{{- end -}}
{{- range $settings := append $v.routes $v.settings -}}
  {{- range $name, $value := pick $settings "DEFAULTS" "OVERRIDES" -}}
    {{- if and $value (kindIs "string" $value) (hasKey (fromJson $value) "Error") -}}
      {{- fail (printf "%s is not a JSON object: %s" $name (fromJson $value).Error) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if and $v.formats $v.process.FORMATS -}}
  {{- fail "set formats, or process.FORMATS for a folder that you mount yourself, but not both" -}}
{{- end -}}
{{- if eq (int $v.port) (int $v.adminPort) -}}
  {{- fail "port and adminPort must differ" -}}
{{- end -}}
{{- if and (not $gateway) (has (int $v.engine.port) (list (int $v.port) (int $v.adminPort))) -}}
  {{- fail "engine.port must differ from port and adminPort: the containers of a pod share their ports" -}}
{{- end -}}
{{- if and $v.autoscaling.enabled (not $gateway) -}}
  {{- fail "autoscaling is for the gateway form: a sidecar scales with its engine" -}}
{{- end -}}
{{- if and $v.alerts.enabled (not $v.podMonitor.enabled) (not $v.alerts.selector) -}}
  {{- fail "alerts need podMonitor.enabled, or an alerts.selector that matches your own scrape job" -}}
{{- end -}}
{{- end -}}
