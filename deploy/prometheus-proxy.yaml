# Optional. Lets kube-sunset query one Prometheus through the API server, as
# service://monitoring/prometheus-operated:9090. Change the namespace and the name to match yours.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kube-sunset-prometheus
  namespace: monitoring
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    # NAME:PORT, exactly as in the URL.
    resourceNames: ["prometheus-operated:9090"]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kube-sunset-prometheus
  namespace: monitoring
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kube-sunset-prometheus
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: kube-sunset-readers
