"""Valid values for a schema."""
