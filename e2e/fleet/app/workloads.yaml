# Written loosely on purpose: nulls, empty values and spellings that Go's types tidy up.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
spec:
  replicas: ${replicas}
  selector:
    matchLabels: { app: web }
  strategy: {}
  template:
    metadata:
      creationTimestamp: null
      labels: { app: web }
    spec:
      hostNetwork: false
      imagePullSecrets: []
      containers:
        - name: web
          image: web:1
          ports: [{ containerPort: 80 }]
          env:
            - { name: EMPTY, value: "" }
          envFrom:
            - configMapRef: { name: settings }
          resources:
            requests: { cpu: 0.5, memory: 1024Mi }
          volumeMounts:
            - { name: tmp, mountPath: /tmp, readOnly: false }
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  clusterIP: ""
  selector: { app: web }
  ports: [{ port: 80 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  serviceName: db
  selector:
    matchLabels: { app: db }
  template:
    metadata:
      labels: { app: db }
    spec:
      containers: [{ name: db, image: "db:1" }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 1Gi } }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{ name: report, image: "report:1" }]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  maxReplicas: 4
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: 80 } }
