"""`infra_apply`, and the previews of its dry run."""
