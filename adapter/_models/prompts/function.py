"""A prompt as a tool."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from adapter._flow import Flow
from adapter._models.chat_model import ChatModel
from adapter._models.prompts.template import FunctionCall, Template, Variable, keys_of, value_of
from adapter._spec.document import Document, Json
from adapter._spec.model import Parameter
from adapter._spec.names import identifier, unique
from adapter._spec.schemas import Schemas
from adapter._tools.results.shaping import result_text
from adapter._tools.tool import Tool, ToolCall
from adapter._tools.toolset import HasTools, Toolset, ToolSource
from adapter._tools.tracing import traced
from adapter.errors import AdapterError, ArgumentError, FunctionError, PluginImportError, did_you_mean


class _Callee(NamedTuple):
    tool: Tool
    arguments: dict[str, str | Variable]


class PromptFunction(Tool):
    """A prompt as a tool. Calling it fills in the template, asks the model, and returns its answer as text.

    Each variable of the template is an argument. A call raises `ModelError` if the model fails, or if its answer was
    cut off by the token limit or a content filter.

    Args:
        template: The prompt in Semantic Kernel's syntax, such as `"Translate: {{$input}}"`.
        model: The model to ask.
        name: The tool's name.
        description: What the tool does, for a model that may call it.
        parameters: A description for each variable, by name.
        defaults: Values for variables, which make them optional.
        plugins: The tools that the template may call. If one that it calls needs consent, so does this function.
        **settings: Settings for the request, such as `temperature`.

    Raises:
        PluginImportError: The template cannot be read, or calls a tool that is not in `plugins`.
    """

    template: Template
    """The parsed template."""
    model: ChatModel
    """The model that is asked."""
    settings: dict[str, Any]
    """The settings that go with each request."""
    consequential: bool
    """Whether a model's call needs consent, which it does if the template calls a tool that does."""

    def __init__(
        self,
        template: str | Template,
        *,
        model: ChatModel,
        name: str = "prompt",
        description: str = "",
        parameters: Mapping[str, str] | None = None,
        defaults: Mapping[str, str] | None = None,
        plugins: HasTools | Iterable[ToolSource] = (),
        **settings: Any,
    ) -> None:
        self.template = Template(template, f"the prompt {name}") if isinstance(template, str) else template
        self.name, self.description = identifier(name, "prompt"), description or name
        self.model, self.settings, self.schemas = model, settings, Schemas(Document({}))
        sources = [plugins] if isinstance(plugins, HasTools) else plugins
        # Each plugin is read by itself, so that tools of the same name keep it.
        tools = [tool for source in sources for tool in Toolset(source)]
        self._callees = {call: self._callee(call, tools) for call in self.template.calls}
        self.consequential = any(callee.tool.consequential for callee in self._callees.values())
        self._declared = self._declare(parameters or {}, defaults or {})

    @property
    def output_schema(self) -> Json:
        """The JSON Schema of the result, which is text."""
        return {"type": "string"}

    def check(self, arguments: Mapping[str, Any], *, partial: bool = False) -> Json:
        """The values that a call would use. The case of names is ignored. Raises `ArgumentError`."""
        names = {parameter.name.lower(): parameter.name for parameter in self._declared}
        folded = {names.get(name.lower(), name): value for name, value in arguments.items()}
        if len(folded) < len(arguments):
            raise ArgumentError(self.name, ["two arguments differ only in case, which a prompt ignores"])
        return super().check(folded, partial=partial)

    def _preflight(self, arguments: Mapping[str, Any]) -> None:
        self._calls(self._variables(arguments))

    def preview(self, /, **arguments: Any) -> str:
        """What a call would do, with the exact request of each write that the template makes. Nothing is sent."""
        calls = self._calls(self._variables(arguments)).values()
        writes = [call.preview() for call in calls if call.consequential]
        return "\n\n".join([super().preview(**arguments), *writes])

    def _call_flow(self, arguments: Mapping[str, Any], *, redact: bool = False) -> Flow[str]:
        return traced(self, self._run(self._variables(arguments)))

    def _variables(self, arguments: Mapping[str, Any]) -> dict[str, str]:
        values = self.check(arguments)
        return {parameter.wire_name.lower(): values[parameter.name] for parameter in self._declared}

    def _calls(self, variables: Mapping[str, str]) -> dict[FunctionCall, ToolCall]:
        """All are checked before one runs, so that a write is not made for a prompt that cannot be sent."""
        calls = {}
        for written, (tool, given) in self._callees.items():
            filled = tool._from_model({name: value_of(value, variables) for name, value in given.items()})
            tool._preflight(filled)
            calls[written] = ToolCall(tool, filled)
        return calls

    def _run(self, variables: Mapping[str, str]) -> Flow[str]:
        results: dict[FunctionCall, str] = {}
        try:
            for written, call in self._calls(variables).items():
                result = yield from call.tool._body_flow(call.arguments, redact=True)
                limit = call.tool.limits.max_result_chars
                results[written] = result if isinstance(result, str) else result_text(result, limit)
            messages = self.template.messages(variables, results)
            return (yield from self.model._whole_flow(messages, **self.settings)).text.strip()
        except AdapterError as error:
            if made := ", ".join(each.name for each in results if self._callees[each].tool.consequential):
                raise FunctionError(f"{self.name} failed after {made} had already run: {error}") from error
            raise

    def _returns(self) -> Any:
        return str

    def _used_variables(self) -> list[str]:
        """Those that the template reads, and those that its calls take by name."""
        passed_on = (value for callee in self._callees.values() for value in callee.arguments.values())
        return [*self.template.variables, *(value.name for value in passed_on if isinstance(value, Variable))]

    def _declare(self, parameters: Mapping[str, str], defaults: Mapping[str, str]) -> tuple[Parameter, ...]:
        spellings = {name.lower(): name for name in (*self._used_variables(), *defaults, *parameters)}
        descriptions = {name.lower(): text for name, text in parameters.items()}
        fallbacks = {name.lower(): str(value) for name, value in defaults.items()}
        declared: dict[str, Parameter] = {}
        for key in sorted(spellings, key=lambda key: key != "input"):
            name, text = unique(identifier(spellings[key], "argument"), declared), descriptions.get(key, "")
            default = fallbacks.get(key)
            schema = {"type": "string", "description": text, "default": default}
            schema = {keyword: value for keyword, value in schema.items() if value}
            declared[name] = Parameter(name, spellings[key], "field", default is None, schema, text, default)
        return tuple(declared.values())

    def _callee(self, call: FunctionCall, tools: list[Tool]) -> _Callee:
        tool = self._called_tool(call, tools)
        names = {parameter.name.lower(): parameter.name for parameter in tool.parameters}
        arguments = {}
        for name, value in call.arguments:
            key = name.lower() or next(iter(names), "")
            if key not in names:
                fault = f"{call.name} takes no argument {name}{did_you_mean(name, names.values())}"
                raise PluginImportError(self.template.source, fault.strip(), line=call.line)
            arguments[names[key]] = value
        # As in Semantic Kernel, an argument that is left out comes from the variable of its name.
        return _Callee(tool, arguments | {name: Variable(name.lower()) for name in tool.missing(arguments)})

    def _called_tool(self, call: FunctionCall, tools: list[Tool]) -> Tool:
        found = [tool for tool in tools if call.key in keys_of(tool.plugin_name, tool.name)]
        if len(found) == 1:
            return found[0]
        hint = did_you_mean(call.name, (f"{tool.plugin_name}.{tool.name}" for tool in tools))
        fault = f"{'several' if found else 'none'} of the tools in plugins= is called {call.name}{hint}"
        raise PluginImportError(self.template.source, fault, line=call.line)
