"""Installing service templates."""
