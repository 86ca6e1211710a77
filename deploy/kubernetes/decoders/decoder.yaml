apiVersion: apps/v1
kind: Deployment
metadata:
  name: shotscribe-decoder
spec:
  replicas: 4
  selector:
    matchLabels: {app: shotscribe-decoder}
  template:
    metadata:
      labels: {app: shotscribe-decoder}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      serviceAccountName: shotscribe
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: decoder
          image: shotscribe
          imagePullPolicy: Always
          # One video for every two cores. Raise the memory and the disk along with it.
          args: [celery, --quiet, -A, worker, worker, --concurrency, "2", --queues=decode]
          env:
            - {name: SHOTSCRIBE_DEVICE, value: cpu}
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
            requests: {cpu: "4", memory: 3Gi, ephemeral-storage: 200Gi}
            limits: {memory: 6Gi}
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
