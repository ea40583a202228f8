"""The memory plugin."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from adapter._importing.plugin import Plugin
from adapter._tools.function_tool import read_only

if TYPE_CHECKING:
    from adapter.chat._storage.memory import Memory

_DESCRIPTION = (
    "What the user wanted remembered, across conversations. Look here before saying that you do not know something "
    "about them. Recall returns the nearest memories, which may still be beside the point."
)


def memory_plugin(memory: Memory) -> Plugin:
    """One user's memories as `save_memory`, `recall_memories` and `forget_memory`. Only recall needs no consent."""

    def save_memory(text: Annotated[str, "One fact, as a sentence that makes sense by itself."]) -> dict[str, int]:
        """Remember something for later conversations."""
        return {"id": memory.save(text)}

    @read_only
    def recall_memories(question: str, limit: Annotated[int, Field(ge=1, le=50)] = 5) -> list[dict[str, Any]]:
        """Find the saved memories that are nearest in meaning to a question, best first."""
        found = memory.recall(question, limit)
        return [{"id": each.id, "text": each.text, "saved": each.saved.date().isoformat()} for each in found]

    def forget_memory(id: Annotated[int, "As recall_memories gives it."]) -> dict[str, bool]:
        """Delete a saved memory for good."""
        return {"forgotten": memory.forget(id)}

    return Plugin.from_functions("memory", [save_memory, recall_memories, forget_memory], description=_DESCRIPTION)
