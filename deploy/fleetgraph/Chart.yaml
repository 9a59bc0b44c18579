apiVersion: v2
name: fleetgraph
description: A self-hosted GraphQL API for a fleet of Kubernetes clusters
type: application
version: 0.2.0
appVersion: "0.2.0"
# For the sleep before a pod stops.
kubeVersion: ">=1.30.0-0"
