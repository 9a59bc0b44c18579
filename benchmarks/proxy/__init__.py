"""What the Kubernetes proxy adds to a small request, and its memory during a large stream."""
