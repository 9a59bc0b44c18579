"""The steps that managed and hosted clusters share."""
