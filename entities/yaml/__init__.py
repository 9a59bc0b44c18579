"""Reading YAML that others wrote, within limits. libyaml parses all of it.

`reader` builds values from the parser's events and enforces the limits. Its dialects say what
scalars and repeated keys mean: `text` (YAML 1.2, and kubeconfigs), `located` (manifests) and `helm`
(values and rendered charts). `stream` picks fields out of a document that is too large to build.
"""
