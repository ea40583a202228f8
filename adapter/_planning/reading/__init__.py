"""Reading an intent and a tool: their words, their values and their vectors."""
