apiVersion: v2
name: hello
description: The tutorial's chart. It has no pods, so it installs on a cluster without nodes.
version: 1.0.0
