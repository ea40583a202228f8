"""What each operation does, to which kind of item, and whether a test may call it."""
