{{- include "fleetgraph.checks" . }}
{{- range $component := ternary (list "api" "worker") (list "api") .Values.worker.enabled }}
{{- $part := dict "root" $ "component" $component }}
{{- $own := index $.Values $component }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "fleetgraph.metadata" $part | nindent 2 }}
spec:
  replicas: {{ int $own.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "fleetgraph.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "fleetgraph.labels" $part | nindent 8 }}
        {{- range $name, $value := $.Values.podLabels }}
        {{ quote $name }}: {{ quote $value }}
        {{- end }}
      {{- with $.Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "fleetgraph.pod" $part | nindent 6 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "fleetgraph.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: {{ int $own.maxUnavailable }}
  {{- /* While the database is down no pod is ready, which must not hold up a drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "fleetgraph.selector" $part | nindent 6 }}
{{- end }}
