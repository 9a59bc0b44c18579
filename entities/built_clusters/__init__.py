"""What managed and hosted clusters share."""
