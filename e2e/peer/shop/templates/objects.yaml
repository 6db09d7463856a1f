{{- $name := .Release.Name }}
{{- $old := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata: {name: {{ $name }} }
data:
  random: {{ dig "data" "random" (randAlphaNum 16 | b64enc) $old }}
  found: {{ empty $old | ternary "no" "yes" | b64enc }}
---
# Each round has one object and one field that the next one lacks.
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $name }}-round-{{ .Values.round }} }
data:
  port: {{ quote .Values.imported.port }}
  version: {{ .Chart.Version }}
---
apiVersion: shop.example.com/v1
kind: Shelf
metadata: {name: {{ $name }} }
spec: {round{{ .Values.round }}: true}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }} }
spec:
  selector: {matchLabels: {app: {{ $name }} } }
  template:
    metadata:
      labels: {app: {{ $name }} }
      annotations: {random: x{{ randAlphaNum 8 }} }
    spec:
      containers:
        - name: web
          image: web:1
          env: [{name: ROUND_{{ .Values.round }}, value: {{ quote .Release.Revision }} }]
