# An engine from another chart, with an init container and a volume that a patch must keep.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: foreign
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: foreign}
  template:
    metadata:
      labels: {app.kubernetes.io/name: foreign}
    spec:
      initContainers:
        - name: download
          image: download
          securityContext: &restricted
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      containers:
        - name: engine
          image: engine
          ports: [{name: http, containerPort: 8000}]
          securityContext: *restricted
      volumes:
        - {name: model, emptyDir: {}}
