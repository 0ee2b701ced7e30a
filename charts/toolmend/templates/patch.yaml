{{- if eq .Values.form "patch" -}}
{{- /* Helm cannot change another release's objects, so it keeps two strategic merge patches for kubectl. */ -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "toolmend.fullname" . }}-patch
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "toolmend.labels" . | nindent 4 }}
data:
  add: |
    spec:
      template:
        metadata:
          labels:
            {{- include "toolmend.podLabels" . | nindent 12 }}
        spec:
          {{- with .Values.imagePullSecrets }}
          imagePullSecrets:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{ include "toolmend.containerList" . }}:
            {{- include "toolmend.container" . | nindent 12 }}
          volumes:
            {{- include "toolmend.volumes" . | nindent 12 }}
  remove: |
    spec:
      template:
        metadata:
          labels:
            {{- range $key, $_ := include "toolmend.podLabels" . | fromYaml }}
            {{ $key }}: null
            {{- end }}
        spec:
          {{ include "toolmend.containerList" . }}:
            - {name: toolmend, $patch: delete}
          volumes:
            {{- range include "toolmend.volumes" . | fromYamlArray }}
            - {name: {{ .name }}, $patch: delete}
            {{- end }}
{{- end }}
