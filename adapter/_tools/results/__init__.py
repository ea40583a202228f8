"""What a model is shown of a result or an error."""
