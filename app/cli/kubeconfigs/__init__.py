"""`fleetgraph kubeconfig`."""
