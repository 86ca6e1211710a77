# Moves decoding to workers without a GPU. The others then only run the models.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [decoder.yaml]
patches:
  - target: {kind: Deployment, name: shotscribe-worker}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --queues=models}
