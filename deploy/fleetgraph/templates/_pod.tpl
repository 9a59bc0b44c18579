{{- define "fleetgraph.pod" -}}
{{- $values := .root.Values }}
{{- $own := index $values .component }}
{{- $isApi := eq .component "api" }}
{{- $tlsSecret := and $isApi $own.tlsSecret }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $tlsSecret) -}}
automountServiceAccountToken: false
{{- /* A Service named fleetgraph would set FLEETGRAPH_PORT, and others' names other settings. */}}
enableServiceLinks: false
terminationGracePeriodSeconds: {{ int $values.terminationGracePeriodSeconds }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- range $field := list "runAsUser" "runAsGroup" "fsGroup" }}
  {{- with index $values $field }}
  {{ $field }}: {{ int64 . }}
  {{- end }}
  {{- end }}
containers:
  - name: fleetgraph
    image: {{ $values.image | quote }}
    {{- with $values.imagePullPolicy }}
    imagePullPolicy: {{ . }}
    {{- end }}
    args:
      - serve
      - --role={{ ternary .component "all" $values.worker.enabled }}
      - --workers={{ int $own.processes }}
    env:
      {{- include "fleetgraph.environment" (dict "root" .root "component" .component "tlsSecret" $tlsSecret) | trim | nindent 6 }}
    ports:
      - {name: http, containerPort: {{ int $values.ports.http }}}
      {{- if $isApi }}
      - {name: peer, containerPort: {{ int $values.ports.peer }}}
      {{- end }}
      {{- with $values.ports.metrics }}
      - {name: metrics, containerPort: {{ int . }}}
      {{- end }}
    {{- /* A start may wait for another replica's migration, or build indexes. */}}
    startupProbe:
      httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
      periodSeconds: 2
      timeoutSeconds: 2
      failureThreshold: 300
    {{- /* It asks nothing of the database, whose outage a restart would not end. */}}
    livenessProbe:
      httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
      periodSeconds: 10
      timeoutSeconds: 5
      failureThreshold: 6
    {{- /* Patient enough to sit out the election of a new primary. */}}
    readinessProbe:
      httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
      periodSeconds: 5
      timeoutSeconds: 4
      failureThreshold: 4
    {{- if $isApi }}
    {{- /* Proxies send new requests until they have seen the pod leave the Service. */}}
    lifecycle:
      preStop:
        sleep: {seconds: 5}
    {{- end }}
    resources: {{ $own.resources | default dict | toJson }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
      - {name: data, mountPath: /data}
      - {name: tmp, mountPath: /tmp}
      {{- /* No subPath, so that a rotation's new key arrives without a restart. */}}
      - {name: keys, mountPath: /etc/fleetgraph/keys, readOnly: true}
      {{- if $tlsSecret }}
      - {name: tls, mountPath: /etc/fleetgraph/tls, readOnly: true}
      {{- end }}
      {{- range $values.volumeMounts }}
      - {{ toJson . }}
      {{- end }}
volumes:
  - {name: data, emptyDir: {}}
  - {name: tmp, emptyDir: {}}
  - name: keys
    secret:
      secretName: {{ $values.secrets.keyRing.name | quote }}
      defaultMode: 288 # 0440
      items:
        - {key: {{ $values.secrets.keyRing.key | quote }}, path: key-ring.json}
  {{- with $tlsSecret }}
  - name: tls
    secret:
      secretName: {{ quote . }}
      defaultMode: 288 # 0440
  {{- end }}
  {{- range $values.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- with $values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with $values.spreadOver }}
topologySpreadConstraints:
  {{- range . }}
  - topologyKey: {{ quote . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "fleetgraph.selector" $ | nindent 8 }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with index $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}
