apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: weir
  template:
    metadata:
      labels:
        app.kubernetes.io/name: weir
    spec:
      serviceAccountName: weir
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: weir
          # No image is published. Replace this with your own, whose entrypoint is `weir run`.
          image: image.invalid/weir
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
          readinessProbe:
            httpGet: { path: /readyz, port: health }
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
