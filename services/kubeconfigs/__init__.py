"""Issuing, checking and revoking kubeconfigs, and the CA that they trust."""
