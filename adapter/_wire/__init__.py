"""An operation and its values to a request; a reply to a value. No I/O."""
