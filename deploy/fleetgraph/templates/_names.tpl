{{- define "fleetgraph.selector" -}}
app.kubernetes.io/name: fleetgraph
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "fleetgraph.labels" -}}
{{ include "fleetgraph.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service | quote }}
{{- end }}

{{- define "fleetgraph.metadata" -}}
name: {{ print .root.Release.Name (ternary "-worker" "" (eq .component "worker")) | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "fleetgraph.labels" . | nindent 2 }}
{{- end }}

{{- define "fleetgraph.publicUrl" -}}
{{- if .Values.publicUrl }}{{ .Values.publicUrl }}
{{- else if .Values.ingress.enabled }}https://{{ .Values.ingress.host }}
{{- end }}
{{- end }}

{{- define "fleetgraph.servicePort" -}}
{{ .Values.service.port | default (ternary 80 443 (empty .Values.api.tlsSecret)) | int }}
{{- end }}
