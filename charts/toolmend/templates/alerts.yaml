{{- if .Values.alerts.enabled -}}
{{- $ours := .Values.alerts.selector | default (printf "job=\"%s/%s\"" .Release.Namespace (include "toolmend.fullname" .)) -}}
{{- $labels := dict "severity" .Values.alerts.severity | toJson -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "toolmend.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: toolmend
      rules:
        - alert: ToolmendDown
          expr: |
            up{ {{- $ours }}} == 0
          for: 5m
          labels: {{ $labels }}
          annotations:
            summary: toolmend's admin port does not answer.
            description: Read the toolmend container's log. A bad setting stops it at the start.
        - alert: ToolmendUpstreamFailing
          expr: |
            sum by (namespace, job, route) (rate(toolmend_failures_total{ {{- $ours }}, reason=~"upstream_unreachable|upstream_idle|upstream_cut|upstream_error"}[5m]))
              / sum by (namespace, job, route) (rate(toolmend_requests_total{ {{- $ours }}}[5m])) > {{ .Values.alerts.failureRatio }}
          for: 10m
          labels: {{ $labels }}
          annotations:
            summary: The server behind toolmend is unreachable, silent or failing.
            description: Look at the engine first. toolmend's log has a line for each failed request.
        - alert: ToolmendCannotRepair
          expr: |
            sum by (namespace, job, route) (rate(toolmend_failures_total{ {{- $ours }}, reason=~"broken_call|lost_arguments|structured_output|forced_call|invalid_call|limit"}[5m]))
              / sum by (namespace, job, route) (rate(toolmend_requests_total{ {{- $ours }}}[5m])) > {{ .Values.alerts.failureRatio }}
          for: 10m
          labels: {{ $labels }}
          annotations:
            summary: Answers are broken beyond repair, and clients get errors.
            description: Run toolmend doctor against the server. Another mode or parser may cure it.
        - alert: ToolmendInvalidCalls
          expr: |
            sum by (namespace, job, route) (rate(toolmend_checked_calls_total{ {{- $ours }}, result=~"invalid_json|unknown_tool|schema_mismatch"}[15m]))
              / sum by (namespace, job, route) (rate(toolmend_checked_calls_total{ {{- $ours }}}[15m])) > 0.2
          for: 15m
          labels: {{ $labels }}
          annotations:
            summary: Over a fifth of the model's calls are invalid, which is about all that the retry budget can ask again.
            description: Each costs a second generation or reaches the agent. Set GRAMMAR=always, or look for a tool whose schema the model cannot meet.
        - alert: ToolmendNoParser
          expr: |
            sum by (namespace, job, route) (increase(toolmend_failures_total{ {{- $ours }}, reason="no_parser"}[10m])) > 0
          labels: {{ $labels }}
          annotations:
            summary: Requests with tools fail because the model's family is unknown.
            description: Set PARSER for this route. toolmend parsers lists the families.
        - alert: ToolmendOverloaded
          expr: |
            rate(toolmend_failures_total{ {{- $ours }}, reason="overloaded"}[2m]) > 0
          for: 5m
          labels: {{ $labels }}
          annotations:
            summary: toolmend refuses requests at its request limit or its byte budget.
            description: Add replicas, or raise the memory limit or MAX_REQUESTS.
        - alert: ToolmendBudgetNearlyFull
          expr: |
            toolmend_budget_used_bytes{ {{- $ours }}} / toolmend_budget_limit_bytes{ {{- $ours }}} > 0.8
          for: 10m
          labels: {{ $labels }}
          annotations:
            summary: Open requests fill four fifths of the byte budget.
            description: A little further, large requests are refused, and then all new ones. Add replicas or raise the memory limit.
        - alert: ToolmendSettingsRejected
          expr: |
            toolmend_config_last_reload_successful{ {{- $ours }}} == 0
          labels: {{ $labels }}
          annotations:
            summary: toolmend's settings file is bad.
            description: Running pods keep their old settings, but new pods will not start until the file is right. The log says why.
        - alert: ToolmendPanicked
          expr: |
            increase(toolmend_failures_total{ {{- $ours }}, reason="panic"}[1h]) > 0
          labels: {{ $labels }}
          annotations:
            summary: A request hit a bug in toolmend.
            description: Only that request failed. Please report the stack trace from the log.
{{- end }}
