{{/* No message quotes a value, which may be a secret that was put in the wrong place. */}}
{{- define "fleetgraph.checks" -}}
{{- $values := .Values }}
{{- if not (regexMatch "^[a-z][-a-z0-9]*$" .Release.Name) }}
  {{- fail "The release's name is also its Service's, so it must start with a letter and have no dots." }}
{{- end }}
{{- if not (regexMatch `^\S+$` ($values.image | default "")) }}
  {{- fail "image must name an image, and none is published. Build and push the repository's Dockerfile, then pass --set image=REGISTRY/fleetgraph:TAG." }}
{{- end }}

{{- range $group := list "secrets" "secretSettings" }}
  {{- range $name, $reference := index $values $group }}
    {{- if not (and (regexMatch "^[a-z0-9][-.a-z0-9]{0,252}$" $reference.name) (regexMatch `^[-.\w]{1,253}$` $reference.key)) }}
      {{- fail (printf "%s.%s must give the name of an existing Secret and a key in it, never the secret itself." $group $name) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- $ownValue := dict
  "MONGO_URL" "secrets.mongoUrl" "BOOTSTRAP_TOKEN" "secrets.bootstrapToken" "KEY_RING" "secrets.keyRing"
  "HOST" "host" "PORT" "ports.http" "PEER_PORT" "ports.peer" "METRICS_PORT" "ports.metrics"
  "PUBLIC_URL" "publicUrl" "ROLE" "worker.enabled" "WORKERS" "api.processes and worker.processes"
  "TLS_CERT_FILE" "api.tlsSecret" "TLS_KEY_FILE" "api.tlsSecret" }}
{{- $secret := list "FLEETGRAPH_AWS_BROKER_SECRET_KEY" "OTEL_EXPORTER_OTLP_HEADERS" "OTEL_EXPORTER_OTLP_TRACES_HEADERS" }}
{{- range $group := list "settings" "secretSettings" }}
  {{- range $name, $_ := index $values $group }}
    {{- if hasPrefix "FLEETGRAPH_" (upper $name) }}
      {{- $setting := trimPrefix "FLEETGRAPH_" (upper $name) }}
      {{- if hasKey $ownValue $setting }}
        {{- fail (printf "%s.%s is set by the chart. Use %s instead." $group $name (get $ownValue $setting)) }}
      {{- else if has $setting (list "PEER_HOST" "DATA_DIR" "CACHE_DIR") }}
        {{- fail (printf "%s.%s is set by the chart, for each pod. Leave it out." $group $name) }}
      {{- else if eq $setting "MAX_PROCESS_CLUSTERS" }}
        {{- fail (printf "%s.%s would keep clusters in a pod that has no lasting disk. Host them as pods instead." $group $name) }}
      {{- end }}
    {{- end }}
    {{- if and (eq $group "settings") (has (upper $name) $secret) }}
      {{- fail (printf "settings.%s is a secret. Put it in a Secret, and name that in secretSettings." $name) }}
    {{- end }}
    {{- if and (eq $group "settings") (hasKey ($values.secretSettings | default dict) $name) }}
      {{- fail (printf "%s is in both settings and secretSettings. Keep one." $name) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if and $values.publicUrl (not (regexMatch `^https?://[^\s/@?#]+(/[^\s?#]*)?$` $values.publicUrl)) }}
  {{- fail "publicUrl must be a URL such as https://fleet.example.com, without a user, a query or a fragment." }}
{{- end }}
{{- if $values.ingress.enabled }}
  {{- if not (regexMatch "^[a-z0-9][-.a-z0-9]*$" ($values.ingress.host | default "")) }}
    {{- fail "ingress.host must be a host name in lower case, such as fleet.example.com." }}
  {{- else if not (or $values.ingress.tlsSecret $values.publicUrl) }}
    {{- fail "The Ingress has no certificate. Name one in ingress.tlsSecret, or set publicUrl if TLS ends elsewhere." }}
  {{- end }}
{{- end }}

{{- $taken := list (int $values.ports.http) }}
{{- range until (int $values.api.processes) }}
  {{- $taken = append $taken (int (add $values.ports.peer .)) }}
{{- end }}
{{- $taken = append $taken (int $values.ports.metrics) }}
{{- if ne (len $taken) (len (uniq $taken)) }}
  {{- fail "ports.http, ports.peer and ports.metrics overlap. Mind that ports.peer is the first of api.processes ports." }}
{{- end }}

{{- range $name, $_ := include "fleetgraph.labels" (dict "root" . "component" "api") | fromYaml }}
  {{- if hasKey ($values.podLabels | default dict) $name }}
    {{- fail (printf "podLabels has %s, which the chart sets. Leave it out." $name) }}
  {{- end }}
{{- end }}
{{- end }}
