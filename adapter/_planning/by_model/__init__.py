"""Planning with the help of a chat model."""
