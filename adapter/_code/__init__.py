"""Code mode: a model writes one script that calls many tools, and each write in it waits for consent."""
