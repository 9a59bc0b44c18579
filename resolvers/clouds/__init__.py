"""Provider secrets and catalogues."""
