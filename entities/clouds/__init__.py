"""Provider secrets, catalogues and sites."""
