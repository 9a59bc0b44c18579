from tests.support.components.charts import build_chart

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'

_SETTINGS = """\
{{ if .Values.refuse }}{{ fail .Values.refuse }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {greeting: {{ .Values.greeting | quote }}}
"""
_WORKLOAD = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec: {containers: [{name: main, image: "none:1"}]}
"""


def publish_storefront(repository):
    """Two versions of a chart that fails with the value `refuse`, if there is one."""
    templates = {
        "settings.yaml": _SETTINGS,
        "workload.yaml": _WORKLOAD,
        "NOTES.txt": "The storefront says {{ .Values.greeting }}.",
    }
    for version in ("1.0.0", "1.1.0"):
        values = "greeting: hello\nreplicas: 0"
        repository.publish(build_chart("storefront", version, templates, values))
