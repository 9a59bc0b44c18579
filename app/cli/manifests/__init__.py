"""`apply` and `diff`."""
