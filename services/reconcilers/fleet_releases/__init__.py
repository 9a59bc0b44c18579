"""Rolls fleet releases out, by writing the ordinary releases that they own."""
