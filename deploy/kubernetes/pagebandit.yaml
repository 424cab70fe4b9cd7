# Needs a Secret `pagebandit` with PAGEBANDIT_DATABASE_URL, PAGEBANDIT_ADMIN_TOKEN,
# PAGEBANDIT_PUBLIC_URL and PAGEBANDIT_TRUSTED_PROXY (your ingress's network), and the two images
# of deploy/Dockerfile. Point your ingress at the Service's `http` port.
apiVersion: v1
kind: Service
metadata:
  name: pagebandit
spec:
  selector: {app: pagebandit, role: service}
  ports: [{name: http, port: 80, targetPort: http}]
---
# A StatefulSet, so that each pod finds its own spool again. Before scaling down, wait until
# pagebandit_spooled is 0.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pagebandit-service
spec:
  serviceName: pagebandit
  replicas: 2
  selector:
    matchLabels: {app: pagebandit, role: service}
  template:
    metadata:
      labels: {app: pagebandit, role: service}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would set PAGEBANDIT_PORT to a URL
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: service
          image: pagebandit-service:0.1.0
          envFrom: [{secretRef: {name: pagebandit}}]
          env: [{name: PAGEBANDIT_METRICS_PORT, value: "0.0.0.0:9100"}]
          ports: [{name: http, containerPort: 8000}, {name: metrics, containerPort: 9100}]
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 2}
          livenessProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 6, timeoutSeconds: 5}
          lifecycle:
            preStop: {exec: {command: [sleep, "3"]}}  # until the ingress has stopped sending
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: spool, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: spool}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 2Gi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pagebandit-service
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: pagebandit, role: service}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: pagebandit-trainer
spec:
  replicas: 1
  selector:
    matchLabels: {app: pagebandit, role: trainer}
  template:
    metadata:
      labels: {app: pagebandit, role: trainer}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      containers:
        - name: trainer
          image: pagebandit-trainer:0.1.0
          envFrom: [{secretRef: {name: pagebandit}}]
          env: [{name: PAGEBANDIT_METRICS_PORT, value: "0.0.0.0:9100"}]
          ports: [{name: metrics, containerPort: 9100}]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
