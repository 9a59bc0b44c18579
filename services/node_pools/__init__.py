"""Planning and changing node pools."""
