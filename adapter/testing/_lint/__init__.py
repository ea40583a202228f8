"""Finding faults in a manifest and its descriptions, without calling the API."""
