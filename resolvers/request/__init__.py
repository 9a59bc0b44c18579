"""What every resolver gets from its request."""
