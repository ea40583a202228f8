"""How an operation pages: what its description and its replies say, and the step from one page to the next."""
