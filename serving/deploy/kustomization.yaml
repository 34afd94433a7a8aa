apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeflow
resources:
  - server.yaml
images:
  - name: relens-server
    newName: registry.example.org/relens-server
configMapGenerator:
  - name: relens-server
    literals:
      - RELENS_STORE=s3://relens/store
      - AWS_ENDPOINT_URL=http://minio.minio:9000
