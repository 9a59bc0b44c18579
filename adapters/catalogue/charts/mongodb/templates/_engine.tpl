{{- define "engine.port" -}}27017{{- end -}}

{{- define "engine.credentials" -}}
username: app
database: app
password: {{ randAlphaNum 32 | quote }}
{{- end -}}

{{- define "engine.files" -}}{{- end -}}

{{- define "engine.container" -}}
# With both set, the image creates the user in the database `admin` and turns on access control.
env:
  {{- include "secretEnv" (list . "MONGO_INITDB_ROOT_USERNAME" "username") | nindent 2 }}
  {{- include "secretEnv" (list . "MONGO_INITDB_ROOT_PASSWORD" "password") | nindent 2 }}
  # With the image's own value, MongoDB 8 exits on Linux 6.19 and newer.
  - {name: GLIBC_TUNABLES, value: glibc.pthread.rseq=1}
volumeMounts:
  - {name: data, mountPath: /data/db}
  - {name: run, mountPath: /data/configdb}
  - {name: tmp, mountPath: /tmp}
{{- end -}}

{{/* Starting mongosh for every probe would take much of a small server's memory. */}}
{{- define "engine.check" -}}
tcpSocket: {port: mongodb}
{{- end -}}
