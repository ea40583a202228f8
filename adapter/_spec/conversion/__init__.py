"""The steps by which `Schemas` turns the schemas of a description into plain JSON Schema."""
