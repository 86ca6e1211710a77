# Bind this account to a role with deploy/iam-policy.json, or put AWS_* keys in a Secret named shotscribe.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shotscribe
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shotscribe-worker
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1} # there may be no spare GPU to surge onto
  selector:
    matchLabels: {app: shotscribe-worker}
  template:
    metadata:
      labels: {app: shotscribe-worker}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      serviceAccountName: shotscribe
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: shotscribe
          imagePullPolicy: Always
          # One video for every two cores. Each has its own models, so raise the memory and the disk along with it.
          args: [celery, --quiet, -A, worker, worker, --concurrency, "2"]
          envFrom:
            - configMapRef: {name: shotscribe}
            - secretRef: {name: shotscribe, optional: true}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            failureThreshold: 24
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests: {cpu: "4", memory: 12Gi, ephemeral-storage: 200Gi, nvidia.com/gpu: "1"}
            limits: {memory: 16Gi, nvidia.com/gpu: "1"}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
            - {name: scratch, mountPath: /home/shotscribe, subPath: home}
      volumes:
        # Room for the two largest videos. A sizeLimit would evict the pod where a full disk only makes it back off.
        - {name: scratch, emptyDir: {}}
