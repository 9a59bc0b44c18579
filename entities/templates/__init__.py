"""Service templates."""
