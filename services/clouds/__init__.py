"""Provider secrets, catalogues, sites and orphans."""
