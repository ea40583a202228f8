"""Turn a ChatGPT plugin or any OpenAPI description into typed tools for a language model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from adapter._auth.credentials import ANONYMOUS
from adapter._auth.oauth import OAuth
from adapter._auth.tokens import Login, Token
from adapter._importing.loading import (
    aimport_plugin_from_file,
    aimport_plugin_from_url,
    import_plugin_from_file,
    import_plugin_from_spec,
    import_plugin_from_url,
)
from adapter._importing.plugin import Plugin
from adapter._spec.model import Parameter
from adapter._spec.problems import Problem
from adapter._tools.arguments import OMIT
from adapter._tools.http_tool import HttpTool
from adapter._tools.tool import Tool, ToolCall
from adapter._tools.toolset import Toolset
from adapter._wire.replies import Response
from adapter._wire.streams import ServerEvent
from adapter._wire.uploads import Upload
from adapter.errors import (
    AdapterError,
    APIError,
    ArgumentError,
    BlockedAddress,
    ConsentRequired,
    CredentialError,
    FunctionError,
    LimitExceeded,
    MissingExtra,
    ModelError,
    NeedsEventLoop,
    NetworkError,
    PagingError,
    PluginImportError,
    StorageError,
    UnknownTool,
)
from adapter.limits import Limits

__all__ = [
    "ANONYMOUS",
    "APPROVE_REST",
    "OMIT",
    "APIError",
    "ActionItem",
    "ActionPlanner",
    "AdapterError",
    "ArgumentError",
    "BlockedAddress",
    "Candidate",
    "Chat",
    "ChatHistory",
    "ChatModel",
    "ConsentRequired",
    "CopilotManifest",
    "CredentialError",
    "EndpointEmbedder",
    "FunctionError",
    "HttpTool",
    "LimitExceeded",
    "Limits",
    "Login",
    "Manifest",
    "MissingExtra",
    "ModelError",
    "NeedsEventLoop",
    "NetworkError",
    "OAuth",
    "Paging",
    "PagingError",
    "Parameter",
    "Plan",
    "Plugin",
    "PluginImportError",
    "Problem",
    "PromptFunction",
    "Reply",
    "Response",
    "ScriptCall",
    "SequentialPlan",
    "SequentialPlanner",
    "ServerEvent",
    "Storage",
    "StorageError",
    "Summarizer",
    "Token",
    "Tool",
    "ToolCall",
    "Toolset",
    "UnknownTool",
    "Upload",
    "Usage",
    "acting_for",
    "aimport_plugin_from_file",
    "aimport_plugin_from_url",
    "aimport_plugins_from_config",
    "import_plugin_from_file",
    "import_plugin_from_prompts",
    "import_plugin_from_spec",
    "import_plugin_from_url",
    "import_plugins_from_config",
    "memory_plugin",
    "read_only",
    "set_default_embedder",
    "summary_plugin",
    "time_plugin",
]

# Loaded on first use, so that a program that only imports plugins never pays for them.
_ON_DEMAND = {
    "APPROVE_REST": "adapter._code.consent",
    "ScriptCall": "adapter._code.consent",
    "acting_for": "adapter._tools.call_log",
    "Paging": "adapter._tools.paging.styles",
    "Usage": "adapter._models.completion",
    "aimport_plugins_from_config": "adapter._importing.configured",
    "import_plugins_from_config": "adapter._importing.configured",
    "ActionPlanner": "adapter._planning.planner",
    "Candidate": "adapter._planning.searching",
    "Plan": "adapter._planning.plan",
    "EndpointEmbedder": "adapter._models.embeddings.embedder",
    "set_default_embedder": "adapter._models.embeddings.embedder",
    "ChatModel": "adapter._models.chat_model",
    "Chat": "adapter.chat._chat",
    "ChatHistory": "adapter.chat._history",
    "Reply": "adapter.chat.events",
    "Summarizer": "adapter.chat._summary",
    "ActionItem": "adapter.chat._summary",
    "SequentialPlanner": "adapter._planning.sequential.planner",
    "SequentialPlan": "adapter._planning.sequential.plan",
    "PromptFunction": "adapter._models.prompts.function",
    "import_plugin_from_prompts": "adapter._models.prompts.folder",
    "read_only": "adapter._tools.function_tool",
    "Storage": "adapter.chat._storage.storage",
    "time_plugin": "adapter.chat._builtin.clock",
    "summary_plugin": "adapter.chat._builtin.summary",
    "memory_plugin": "adapter.chat._builtin.memory",
    "Manifest": "adapter._spec.manifest",
    "CopilotManifest": "adapter._spec.manifest",
}

if TYPE_CHECKING:
    from adapter._code.consent import APPROVE_REST, ScriptCall
    from adapter._importing.configured import aimport_plugins_from_config, import_plugins_from_config
    from adapter._models.chat_model import ChatModel
    from adapter._models.completion import Usage
    from adapter._models.embeddings.embedder import EndpointEmbedder, set_default_embedder
    from adapter._models.prompts.folder import import_plugin_from_prompts
    from adapter._models.prompts.function import PromptFunction
    from adapter._planning.plan import Plan
    from adapter._planning.planner import ActionPlanner
    from adapter._planning.searching import Candidate
    from adapter._planning.sequential.plan import SequentialPlan
    from adapter._planning.sequential.planner import SequentialPlanner
    from adapter._spec.manifest import CopilotManifest, Manifest
    from adapter._tools.call_log import acting_for
    from adapter._tools.function_tool import read_only
    from adapter._tools.paging.styles import Paging
    from adapter.chat._builtin.clock import time_plugin
    from adapter.chat._builtin.memory import memory_plugin
    from adapter.chat._builtin.summary import summary_plugin
    from adapter.chat._chat import Chat
    from adapter.chat._history import ChatHistory
    from adapter.chat._storage.storage import Storage
    from adapter.chat._summary import ActionItem, Summarizer
    from adapter.chat.events import Reply
else:

    def __getattr__(name: str) -> Any:
        if name not in _ON_DEMAND and name != "testing":
            raise AttributeError(f"module 'adapter' has no attribute {name!r}")
        return import_module("adapter.testing") if name == "testing" else getattr(import_module(_ON_DEMAND[name]), name)

    def __dir__() -> list[str]:
        return __all__
