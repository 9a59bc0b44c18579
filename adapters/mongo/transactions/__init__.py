"""What transactions need beyond the driver."""
