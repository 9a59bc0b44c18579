"""Operations on service templates, and a small replacement catalogue."""

RELEASE = """{
  recordVersion displayName metadata { name namespace labels } template { category name }
  spec { chartRepoURL chartName chartVersion values valuesYaml wait }
  status { revision checks } syncStatus { state error } outputs { name value }
}"""
INSTALL = f"""mutation ($service: ManagedServiceIn!, $cluster: String! = "prod") {{
  infra_installManagedService(clusterName: $cluster, service: $service) {RELEASE}
}}"""
CHANGE_FIELDS = f"""mutation ($name: String!, $fields: Map!, $version: Int) {{
  infra_updateManagedService(
    clusterName: "prod", name: $name, fields: $fields, expectedVersion: $version
  ) {RELEASE}
}}"""
CHANGE_SPEC = f"""mutation ($name: String!, $spec: HelmChartSpecIn!) {{
  infra_updateHelmRelease(clusterName: "prod", release: {{metadata: {{name: $name}}, spec: $spec}})
  {RELEASE}
}}"""
GET = f"""query ($name: String!) {{
  infra_getHelmRelease(clusterName: "prod", name: $name) {RELEASE}
}}"""

CATALOGUE = """\
categories:
  - category: queues
    displayName: Files d'attente à messages
    items:
      - name: broker
        displayName: Broker
        chart: {repository: "https://127.0.0.1:1/charts", name: broker, version: "1.10.0"}
        values:
          auth: {enabled: true}
        passwords: [auth.password]
        fields:
          - name: greeting
            label: Greeting
            inputType: String
            required: true
            paths: [greeting]
          - name: cpu
            label: CPU
            inputType: Number
            defaultValue: 0.5
            min: 0.1
            max: 8
            displayUnit: vCPU
            multiplier: 1000
            unit: m
            paths: [resources.cpu]
          - name: replicas
            label: Replicas
            inputType: Integer
            choices: [1, 3]
            paths: [replicas]
        outputs:
          - name: uri
            label: URI
            value: amqp://:${auth.password}@${name}.${namespace}.svc/${greeting|url}
      - name: retired
        displayName: Retired
        active: false
        chart: {name: redis}
"""


def service(template="postgresql", name="db", namespace=None, **fields):
    category = {"redis": "caches", "broker": "queues", "retired": "queues"}
    return {
        "category": category.get(template, "databases"),
        "template": template,
        "metadata": {"name": name, "namespace": namespace},
        "fields": fields,
    }
