{{- if .Values.unrenderable }}{{ fail "it cannot be rendered" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data:
  values: {{ toJson .Values | b64enc }}
  types: "{{ range .Values.set }}{{ kindOf . }} {{ end }}"
  {{- if .Values.broken }}
  not a key: refused
  {{- end }}
{{- range $event, $image := .Values.pods }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $.Release.Name }}-{{ $event }}
  {{- if ne $event "app" }}
  annotations: {helm.sh/hook: {{ $event }} }
  {{- end }}
spec:
  restartPolicy: {{ eq $event "app" | ternary "Always" "Never" }}
  containers: [{name: main, image: {{ $image }} }]
{{- end }}
