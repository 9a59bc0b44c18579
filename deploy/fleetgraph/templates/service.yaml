{{- $api := dict "root" . "component" "api" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "fleetgraph.metadata" $api | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "fleetgraph.selector" $api | nindent 4 }}
  ports:
    - name: http
      port: {{ include "fleetgraph.servicePort" . }}
      targetPort: http
      {{- if .Values.api.tlsSecret }}
      appProtocol: https
      {{- end }}
