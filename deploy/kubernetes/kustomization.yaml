# Set the image and the bucket here, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shotscribe
resources: [namespace.yaml, redis.yaml, web.yaml, worker.yaml]
# components: [decoders] # uncomment this to decode on workers that have no GPU
images:
  - name: shotscribe
    newName: registry.example.com/shotscribe
    newTag: cuda
configMapGenerator: # a change here rolls the workers
  - name: shotscribe
    literals:
      - SHOTSCRIBE_VIDEOS=s3://my-archive/videos
      - SHOTSCRIBE_DEVICE=cuda # unlike auto, a worker whose GPU is lost doesn't fall back to its CPU
      - CELERY_BROKER_URL=redis://redis:6379/0
      - AWS_DEFAULT_REGION=us-east-1
