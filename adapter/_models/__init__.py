"""The chat model, the embedder and prompt templates."""
