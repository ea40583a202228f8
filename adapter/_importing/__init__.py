"""Finding and fetching a plugin's documents, and making a `Plugin` of them."""
