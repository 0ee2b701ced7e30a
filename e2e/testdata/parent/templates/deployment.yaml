apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-engine
spec:
  selector:
    matchLabels: {app: engine}
  template:
    metadata:
      labels:
        app: engine
        {{- include "toolmend.podLabels" .Subcharts.toolmend | nindent 8 }}
    spec:
      initContainers:
        {{- include "toolmend.container" .Subcharts.toolmend | nindent 8 }}
      containers:
        - name: engine
          image: engine
          securityContext: {{ toJson .Values.toolmend.securityContext }}
      volumes:
        {{- include "toolmend.volumes" .Subcharts.toolmend | nindent 8 }}
