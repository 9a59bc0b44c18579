"""Kubernetes versions, the lifetimes of clusters, and upgrade plans."""
