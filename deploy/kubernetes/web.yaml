# Bind this account to a role with deploy/iam-policy-web.json. The Secret shotscribe-web holds SHOTSCRIBE_TOKEN,
# or SHOTSCRIBE_OIDC_ISSUER, SHOTSCRIBE_OIDC_CLIENT_ID and SHOTSCRIBE_OIDC_CLIENT_SECRET, or all of them.
# To keep the index in PostgreSQL or OpenSearch, put its address there too, as SHOTSCRIBE_INDEX_URL.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shotscribe-web
---
apiVersion: v1
kind: Service
metadata:
  name: shotscribe-web
spec:
  selector: {app: shotscribe-web}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shotscribe-web
spec:
  replicas: 1 # each keeps playback copies of its own, and an index unless a server holds that
  selector:
    matchLabels: {app: shotscribe-web}
  template:
    metadata:
      labels: {app: shotscribe-web}
    spec:
      serviceAccountName: shotscribe-web
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: web
          image: shotscribe
          imagePullPolicy: Always
          args: [shotscribe, serve, --host, 0.0.0.0, --port, "8000"]
          envFrom:
            - configMapRef: {name: shotscribe}
            - secretRef: {name: shotscribe-web}
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: "2", memory: 3Gi, ephemeral-storage: 40Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
            - {name: scratch, mountPath: /home/shotscribe, subPath: home}
      volumes:
        - {name: scratch, emptyDir: {}}
