{{- if .Values.service.enabled -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "toolmend.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "toolmend.podLabels" . | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      {{- /* A number: before Kubernetes 1.33 a Service cannot find a native sidecar's named port. */}}
      targetPort: {{ .Values.port }}
{{- end }}
