"""The API client and the output code that the commands share."""
