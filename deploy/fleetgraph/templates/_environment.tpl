{{- define "fleetgraph.environment" -}}
{{- $values := .root.Values }}
{{- /* The server closes its data directory to others, which it cannot do to a volume's root. */}}
{{- $plain := dict
  "FLEETGRAPH_HOST" $values.host
  "FLEETGRAPH_PORT" $values.ports.http
  "FLEETGRAPH_METRICS_PORT" ($values.ports.metrics | default nil)
  "FLEETGRAPH_PUBLIC_URL" (include "fleetgraph.publicUrl" .root | default nil)
  "FLEETGRAPH_DATA_DIR" "/data/server"
  "FLEETGRAPH_CACHE_DIR" "/data/cache"
  "FLEETGRAPH_KEY_RING" "/etc/fleetgraph/keys/key-ring.json" }}
{{- if eq .component "api" }}
  {{- $_ := set $plain "FLEETGRAPH_PEER_PORT" $values.ports.peer }}
- name: FLEETGRAPH_PEER_HOST
  valueFrom:
    fieldRef: {fieldPath: status.podIP}
{{- end }}
{{- if .tlsSecret }}
  {{- $_ := set $plain "FLEETGRAPH_TLS_CERT_FILE" "/etc/fleetgraph/tls/tls.crt" }}
  {{- $_ := set $plain "FLEETGRAPH_TLS_KEY_FILE" "/etc/fleetgraph/tls/tls.key" }}
{{- end }}
{{- $secret := dict
  "FLEETGRAPH_MONGO_URL" $values.secrets.mongoUrl
  "FLEETGRAPH_BOOTSTRAP_TOKEN" $values.secrets.bootstrapToken }}
{{- range list $plain $values.settings }}
  {{- range $name, $value := . }}
    {{- if not (kindIs "invalid" $value) }}
      {{- /* As JSON, a large number has no exponent. Kubernetes would expand a single $(NAME). */}}
      {{- $text := ternary $value (toJson $value) (kindIs "string" $value) }}
- name: {{ $name | quote }}
  value: {{ $text | replace "$" "$$" | quote }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range list $secret $values.secretSettings }}
  {{- range $name, $reference := . }}
- name: {{ $name | quote }}
  valueFrom:
    secretKeyRef: {{ $reference | toJson }}
  {{- end }}
{{- end }}
{{- end }}
