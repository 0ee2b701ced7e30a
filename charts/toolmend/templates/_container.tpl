{{/*
The toolmend container, as a list item. Every form uses it. A parent chart passes .Subcharts.toolmend, and
also includes toolmend.volumes and toolmend.podLabels.
*/}}
{{- define "toolmend.container" -}}
{{- $v := .Values -}}
- name: toolmend
  {{- if $v.image.digest }}
  image: "{{ $v.image.repository }}@{{ $v.image.digest }}"
  {{- else }}
  image: "{{ $v.image.repository }}:{{ include "toolmend.value" ($v.image.tag | default .Chart.AppVersion) }}"
  {{- end }}
  imagePullPolicy: {{ $v.image.pullPolicy }}
  {{- if eq (include "toolmend.containerList" .) "initContainers" }}
  restartPolicy: Always
  {{- end }}
  env:
    - {name: TOOLMEND_LISTEN, value: ":{{ $v.port }}"}
    - {name: TOOLMEND_ADMIN_LISTEN, value: ":{{ $v.adminPort }}"}
    - {name: TOOLMEND_ENV_FILE, value: /etc/toolmend/toolmend.env}
    {{- range $name, $value := $v.process }}
    - {name: TOOLMEND_{{ $name }}, value: {{ include "toolmend.value" $value | quote }}}
    {{- end }}
    {{- if ($v.storeSecret).name }}
    {{- if $v.process.STORE }}{{ fail "set process.STORE or storeSecret.name, not both" }}{{ end }}
    - {name: TOOLMEND_STORE, valueFrom: {secretKeyRef: {name: {{ quote $v.storeSecret.name }}, key: {{ quote $v.storeSecret.key }}}}}
    {{- end }}
    {{- with $v.extraEnv }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  ports:
    - {name: toolmend, containerPort: {{ $v.port }}}
    - {name: toolmend-admin, containerPort: {{ $v.adminPort }}}
  volumeMounts:
    {{- /* The whole folder: a subPath mount is never updated. */}}
    - {name: toolmend-settings, mountPath: /etc/toolmend, readOnly: true}
    {{- with $v.process.CAPTURE_DIR }}
    - {name: toolmend-capture, mountPath: {{ quote . }}}
    {{- end }}
    {{- with $v.extraVolumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  terminationMessagePolicy: FallbackToLogsOnError
  {{- pick $v "resources" "securityContext" "startupProbe" "livenessProbe" "readinessProbe" | toYaml | nindent 2 }}
{{- end -}}

{{/* The list of a pod in which the container belongs. */}}
{{- define "toolmend.containerList" -}}
{{- ternary "initContainers" "containers" (and .Values.nativeSidecar (ne .Values.form "gateway")) -}}
{{- end -}}

{{/* The container's volumes, as list items. */}}
{{- define "toolmend.volumes" -}}
- name: toolmend-settings
  configMap:
    name: {{ include "toolmend.fullname" . }}
{{- if .Values.process.CAPTURE_DIR }}
- name: toolmend-capture
  {{- .Values.captureVolume | default (dict "emptyDir" dict) | toYaml | nindent 2 }}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end -}}
