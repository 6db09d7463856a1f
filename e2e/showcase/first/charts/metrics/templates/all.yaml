apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData: {{ toJson .Values.admin }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: metrics}}
  template:
    metadata: {labels: {app: metrics}}
    spec:
      containers:
        - name: metrics
          image: metrics:{{ .Chart.AppVersion }}
          args: ["--retention={{ .Values.retention }}"]
