"""A name, a description and a schema, as each model provider wants them. No I/O."""
