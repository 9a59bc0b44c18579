"""Adding, retiring and adopting machines."""
