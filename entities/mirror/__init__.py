"""The Kubernetes objects that are copied into the database."""
