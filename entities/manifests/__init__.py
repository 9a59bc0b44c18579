"""What `infra_apply` takes and answers."""
