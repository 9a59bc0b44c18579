# The default storage class: a directory on the node's own disk. The provisioner runs on the
# control plane, so that it keeps no worker alive. It has a namespace of its own, because whoever
# may create pods in kube-system may use any service account there.
apiVersion: v1
kind: Namespace
metadata: {name: local-path}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local-path
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: local-path, namespace: local-path}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: local-path}
rules:
- apiGroups: ["", storage.k8s.io]
  resources: [nodes, persistentvolumeclaims, configmaps, pods, pods/log, storageclasses]
  verbs: [get, list, watch]
- {apiGroups: [""], resources: [persistentvolumes], verbs: ["*"]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: local-path}
roleRef: {kind: ClusterRole, name: local-path}
subjects: [{kind: ServiceAccount, name: local-path, namespace: local-path}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: local-path, namespace: local-path}
rules: [{apiGroups: [""], resources: [pods], verbs: [create, patch, update, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: local-path, namespace: local-path}
roleRef: {kind: Role, name: local-path}
subjects: [{kind: ServiceAccount, name: local-path, namespace: local-path}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: local-path-config, namespace: local-path}
data:
  config.json: '{"nodePathMap":[{"node":"DEFAULT_PATH_FOR_NON_LISTED_NODES","paths":["/var/lib/local-path"]}]}'
  setup: mkdir -p -m 777 "$VOL_DIR"
  teardown: rm -rf "$VOL_DIR"
  helperPod.yaml: '{"apiVersion":"v1","kind":"Pod","metadata":{"name":"helper-pod"},"spec":{"tolerations":[{"operator":"Exists"}],"containers":[{"name":"helper-pod","image":"busybox:1.37"}]}}'
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: local-path, namespace: local-path}
spec:
  selector: {matchLabels: {app: local-path}}
  template:
    metadata: {labels: {app: local-path}}
    spec:
      serviceAccountName: local-path
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      containers:
      - name: provisioner
        image: rancher/local-path-provisioner:v0.0.37
        command: [local-path-provisioner, start, --config, /config/config.json]
        env:
        - {name: POD_NAMESPACE, value: local-path}
        - {name: SERVICE_ACCOUNT_NAME, value: local-path}
        volumeMounts: [{name: config, mountPath: /config}]
      volumes: [{name: config, configMap: {name: local-path-config}}]
