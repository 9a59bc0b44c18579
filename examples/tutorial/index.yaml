# Makes this folder a chart repository, once docs/tutorial.md has packed the chart.
apiVersion: v1
entries:
  hello:
    - apiVersion: v2
      name: hello
      version: 1.0.0
      urls: [hello-1.0.0.tgz]
