"""Reading an intent: its words, the literals among them, and their vectors."""
