"""What holds for a whole database."""
