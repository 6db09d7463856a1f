apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir
  namespace: flux-system
  labels:
    app.kubernetes.io/name: weir
    app.kubernetes.io/instance: weir
    # `flux logs` reads the pods of Deployments with this label.
    app.kubernetes.io/part-of: flux
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: weir
      app.kubernetes.io/instance: weir
  template:
    metadata:
      labels:
        app.kubernetes.io/name: weir
        app.kubernetes.io/instance: weir
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: weir
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: weir
          image: image.invalid/weir:none-is-published-so-build-your-own
          args:
            - --enable-leader-election
            # The pod's own address, so that an artifact's URL reaches the leader that made it.
            - --storage-adv-addr=$(POD_IP):9090
          env:
            - name: RUNTIME_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - { name: metrics, containerPort: 8080 }
            - { name: artifacts, containerPort: 9090 }
            - { name: health, containerPort: 9440 }
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 64Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: {}
