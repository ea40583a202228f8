"""Choosing operations for an intent: ranking, the ActionPlanner and the SequentialPlanner."""
