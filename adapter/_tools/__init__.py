"""Tools, sets of them, and the checks and consent that stand before a call."""
