{{- $v := .Values -}}
{{- if has $v.form (list "gateway" "sidecar") -}}
{{- $gateway := eq $v.form "gateway" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "toolmend.metadata" . | nindent 2 }}
spec:
  {{- if not $v.autoscaling.enabled }}
  replicas: {{ ternary (ternary 2 1 $gateway) $v.replicas (kindIs "invalid" $v.replicas) }}
  {{- end }}
  {{- with $v.strategy }}
  strategy:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if not $gateway }}
  progressDeadlineSeconds: 3600
  {{- end }}
  selector:
    matchLabels:
      {{- include "toolmend.podLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "toolmend.podLabels" . | fromYaml) $v.podLabels (include "toolmend.labels" . | fromYaml) | toYaml | nindent 8 }}
      {{- with $v.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ $v.terminationGracePeriodSeconds }}
      {{- with $v.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "serviceAccountName" "priorityClassName" "runtimeClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- if get $v $field }}
      {{- pick $v $field | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        {{- if not $gateway }}
        {{- $engine := deepCopy $v.engine.container }}
        {{- $_ := set $engine "ports" (prepend ($engine.ports | default list) (dict "name" "engine" "containerPort" $v.engine.port)) }}
        {{- list $engine | toYaml | nindent 8 }}
        {{- end }}
      {{- if eq (include "toolmend.containerList" .) "initContainers" }}
      initContainers:
      {{- end }}
        {{- include "toolmend.container" . | nindent 8 }}
      volumes:
        {{- include "toolmend.volumes" . | nindent 8 }}
{{- end }}
