"""The only code that talks HTTP: address policy, deadlines, size caps, redirects, retries and redaction."""
