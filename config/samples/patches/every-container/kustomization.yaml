resources:
- deployment.yaml
patches:
- target: {kind: Deployment}
  patch: |
    kind: Deployment
    metadata:
      name: any
    spec:
      template:
        spec:
          containers:
          - (name): "*"
            +(imagePullPolicy): Always
            env:
            - $patch: prepend
            - {name: SSL_CERT_FILE, value: /certs/ca.crt}
- target: {kind: Deployment}
  patch: |
    - op: add
      path: /spec/template/spec/containers/*/env/0
      value: {name: TZ, value: UTC}
