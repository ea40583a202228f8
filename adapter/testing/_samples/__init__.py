"""Valid values for a schema, and valid arguments for a tool."""
