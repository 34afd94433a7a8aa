apiVersion: v1
kind: ServiceAccount
metadata:
  name: relens-pipeline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: relens-pipeline
rules:
  # TorchX's kubernetes scheduler. Leave these three out if training stays in the train pod.
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [create, get, list, watch, delete]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs/status]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods, pods/log]
    verbs: [get]
  # Argo's executor and KFP's launcher, which run in each step's pod under this account.
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kfp-launcher, metadata-grpc-configmap]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [mlpipeline-minio-artifact]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: relens-pipeline
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: relens-pipeline
subjects:
  - kind: ServiceAccount
    name: relens-pipeline
