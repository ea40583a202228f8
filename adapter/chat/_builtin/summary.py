"""The conversation summary plugin."""

from adapter._importing.plugin import Plugin
from adapter._models.chat_model import ChatModel
from adapter._tools.function_tool import FlowTool, read_only
from adapter.chat._summary import Summarizer


def summary_plugin(model: ChatModel | Summarizer) -> Plugin:
    """The plugin `conversation`, whose read-only tools take a `transcript`: `summarize`, `topics`, `action_items`."""
    summarizer = model if isinstance(model, Summarizer) else Summarizer(model)
    flows = {
        "summarize": summarizer._summarize_flow,
        "topics": summarizer._topics_flow,
        "action_items": summarizer._action_items_flow,
    }
    return Plugin.from_functions("conversation", {name: FlowTool(read_only(flow)) for name, flow in flows.items()})
