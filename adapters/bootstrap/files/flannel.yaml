# Flannel with its WireGuard backend. Each node is known by its node address, which is public only
# on remote nodes. The others keep their tunnels alive, and so show remote nodes the way back.
# Without an MTU, flannel takes that of the interface with the node's address: 65536 for `lo` on a
# remote node, and 9001 on AWS. 1460 fits Google Cloud's networks and the internet.
apiVersion: v1
kind: ServiceAccount
metadata: {name: flannel, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: flannel}
rules:
- {apiGroups: [""], resources: [pods, nodes], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flannel}
roleRef: {kind: ClusterRole, name: flannel}
subjects: [{kind: ServiceAccount, name: flannel, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: flannel, namespace: kube-system}
data:
  net-conf.json: '{"Network":"POD_CIDR","Backend":{"Type":"wireguard","PersistentKeepaliveInterval":25,"MTU":1460}}'
  cni.json: '{"name":"pods","cniVersion":"1.0.0","plugins":[{"type":"flannel","delegate":{"hairpinMode":true,"isDefaultGateway":true}},{"type":"portmap","capabilities":{"portMappings":true}}]}'
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: flannel, namespace: kube-system}
spec:
  selector: {matchLabels: {app: flannel}}
  template:
    metadata: {labels: {app: flannel}}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      serviceAccountName: flannel
      tolerations: [{operator: Exists}]
      initContainers:
      - name: plugin
        image: ghcr.io/flannel-io/flannel-cni-plugin:v1.8.0-flannel1
        command: [sh, -c, cp /flannel /plugins/ && cp /config/cni.json /cni/10-flannel.conflist]
        volumeMounts:
        - {name: plugins, mountPath: /plugins}
        - {name: cni, mountPath: /cni}
        - {name: config, mountPath: /config}
      containers:
      - name: flannel
        image: ghcr.io/flannel-io/flannel:v0.27.4
        command: [/opt/bin/flanneld, --ip-masq, --kube-subnet-mgr, --public-ip=$(HOST_IP)]
        securityContext: {capabilities: {add: [NET_ADMIN, NET_RAW]}}
        env:
        - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        volumeMounts:
        - {name: run, mountPath: /run/flannel}
        - {name: lock, mountPath: /run/xtables.lock}
        - {name: config, mountPath: /etc/kube-flannel}
      volumes:
      - {name: plugins, hostPath: {path: /opt/cni/bin}}
      - {name: cni, hostPath: {path: /etc/cni/net.d}}
      - {name: run, hostPath: {path: /run/flannel}}
      - {name: lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
      - {name: config, configMap: {name: flannel}}
