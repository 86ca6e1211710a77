apiVersion: v1
kind: Namespace
metadata:
  name: shotscribe
  labels:
    pod-security.kubernetes.io/enforce: restricted
