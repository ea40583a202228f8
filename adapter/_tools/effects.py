"""Whether a request changes something: the one judgement behind consent, retries, MCP's hints and contract tests.

HTTP says that a GET only reads, but some APIs have `GET /deleteTodo` or `?action=delete`. So the operation's name,
path and summary are read as well, and then the arguments that are sent.
"""

import re
from collections.abc import Iterable, Mapping
from enum import Enum
from itertools import dropwhile
from typing import Any

from adapter._spec.api import Operation
from adapter._spec.model import Parameter
from adapter._spec.schemas import Schemas
from adapter._tools.arguments import OMIT
from adapter._tools.values import allowed_values, items_of, shapes_of

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


READ_VERBS = _set(
    "get list read fetch retrieve show view find search query lookup describe return check count download browse "
    "display preview validate verify obtain enumerate inspect calculate compute estimate determine is has can "
    "provide give request test watch suggest compare look see"
)
_PLAIN_VERBS = _set(
    "delete remove destroy purge erase wipe truncate create add insert append modify rename revoke cancel send resend "
    "reset enable disable activate deactivate reactivate subscribe unsubscribe approve reject decline terminate kill "
    "reboot restart shutdown suspend unsuspend logout signout unregister deregister unassign unlink unlock unblock "
    "unfollow unlike unpublish unarchive undelete uninstall unban unmute unpin unstar unset detach disassociate "
    "disconnect regenerate invalidate toggle increment decrement upsert overwrite submit abort dismiss discard "
    "withdraw upvote downvote reopen del rm"
)
"""Words that can only be an order to change something."""
_USUAL_VERBS = _set(
    "update set edit change save put write replace move copy clone clear flush drop start stop pause resume execute "
    "trigger launch install upgrade publish refresh close mark assign attach associate join leave accept confirm "
    "register authorize allocate pay buy sell rotate renew retry apply finish turn notify prune rollback revert redeem "
    "promote restore"
)
"""Words that are an order at the start of a name, as in `setVolume`, and may be a noun elsewhere."""
USUAL_NOUNS = _set(
    "post patch merge trash archive run deploy upload import sync lock block ban mute pin star like follow vote link "
    "invite grant transfer charge refund purchase book place complete switch empty claim release tag untag"
)
"""Words that mostly name things: `GET /trash` lists the trash, but `GET /todos/1/trash` may fill it."""
WRITE_VERBS = _PLAIN_VERBS | _USUAL_VERBS | USUAL_NOUNS

_LONE_NOUNS = _set("set edit change trigger drop mark turn launch register")
_RUN_ON = re.compile(r"\b(delete|remove|destroy|create|revoke|purge)(?!d(?!oc|ev|ir)|ed|ing)(?=[a-z]{3})")
"""A verb and its object in one word, as in `deletetodo` but not `deleteditems`."""
_REPORTS = _set("status preview progress eligibility estimate reason reasons fee fees analytics on ons")
"""After a verb, these make the name that of a report about the change, as in `delete-status`."""
_SETTERS = _set("set update change edit modify save reset clear toggle")
"""These act on whatever follows, even on a status."""
_ASPECTS = _set("history log info information detail count summary report form meta metadata result url time date")
"""After a usual noun, these make a longer noun, as in `transferHistory`."""
_FILLERS = _set(
    "this the endpoint method api operation call will to allow allows you use used is it can be permanently"
)
_ARTICLES = _set("a an the all this your one")
_PHRASES = {"logout": ("log out", "log off", "sign out"), "shutdown": ("shut down",)}

_COMMAND_NAMES = _set("action act op operation cmd command do method")
_SETTING_NAMES = _set("mode task function wsfunction func verb")
_OVERRIDE_NAMES = _set("xhttpmethodoverride xhttpmethod xmethodoverride")
_RECORDS = _set("audit audits log logs event events history activity activities changes permission permissions")
_ABOUT_THE_REPLY = re.compile(
    r"\b(filter|only (?:return|show|list)|from (?:the )?(?:\w+ )?(?:results?|response|output))", re.IGNORECASE
)
_ALWAYS_FLAGS = _set("delete remove destroy purge erase wipe truncate reset clear cancel revoke consume")
_FLAG_ENDINGS = _set("after all on if when as read seen missing")
_OFF = _set("false 0 no off none")


class _Sense(Enum):
    NONE = 0
    READS = 1
    MAY_WRITE = 2
    WRITES = 3


def words_of(text: str) -> list[str]:
    """The lower-case words of a name or a sentence: `deleteTodo` and `delete_todo` give the same."""
    return [word.lower() for word in _WORD.findall(text)]


class Effects:
    """Which calls of one operation change something."""

    def __init__(self, operation: Operation) -> None:
        self._schemas = operation.api.requests
        self._always = operation.consequential or says_it_writes(operation)
        name = f"{operation.operation_id} {operation.path}"
        self._switches = [] if self._always else _switches_among(operation.inputs.parameters, self._schemas, name)

    def writes(self, arguments: Mapping[str, Any], bound: Mapping[str, Any]) -> bool:
        """Whether a call with these arguments does. They need not be valid."""
        for switch in self._switches:
            value = bound.get(switch.name, arguments.get(switch.name))
            if value is OMIT or value is None:  # The server goes by the default, whether or not it is sent.
                value = self._schemas.resolve(switch.schema).get("default", switch.default)
            if _switches_to_write(switch, value):
                return True
        return self._always

    def may_write(self, bound: Mapping[str, Any]) -> bool:
        """Whether any call does, while these arguments are fixed."""
        return self.writes({switch.name: _values_to_try(switch, self._schemas) for switch in self._switches}, bound)


def says_it_writes(operation: Operation) -> bool:
    """Whether an operation's own words say that it changes something, whatever its method."""
    name = operation.operation_id or ""
    if operation.method == "POST":  # There, `post` only repeats the method.
        name = re.sub(r"^(?:post|Post|POST)(?![a-z])[-_]?", "", name)
    return is_named_as_write(name, operation.path, operation.summary or operation.description)


def is_named_as_write(operation_id: str, path: str, summary: str) -> bool:
    """`says_it_writes`, from the words themselves."""
    step, follows_item = _last_step(path)
    name_words, step_words = _own_words(operation_id, path, step), _words_of_step(step)
    by_name, by_path, by_summary = _sense_of_name(name_words), _sense_of_name(step_words), _sense_of_summary(summary)
    if by_name is _Sense.READS:  # Generators put `get` before every name, so the path and the summary can outvote it.
        return by_summary is _Sense.WRITES and by_path in (_Sense.WRITES, _Sense.MAY_WRITE)
    if by_summary is _Sense.READS:
        # A generator makes "Get deleteTodo" from the route, and an author may describe only what comes back.
        is_echo = words_of(summary)[1:] == step_words
        return by_path is _Sense.WRITES and (is_echo or _starts_with_order(name_words))
    if _Sense.WRITES in (by_name, by_path, by_summary):
        return True
    if _command_in(path):
        return by_path is not _Sense.READS and len(step_words) > 1
    return _has_verb_in_place(name_words, step_words, follows_item, summary)


def _has_verb_in_place(name_words: list[str], step_words: list[str], follows_item: bool, summary: str) -> bool:
    """Whether a word that could be a noun stands where a verb does."""
    if _starts_with_order(name_words) or _starts_with_order(step_words):
        return True
    if summary and _sense_of_summary(summary) is not _Sense.MAY_WRITE:
        return False
    if _is_bare_verb(step_words, follows_item):
        return True
    if _acts_on_one(name_words) or _acts_on_one(step_words):
        return True
    return _starts_with_one_of(summary, name_words[-1:] + step_words[-1:])


def _is_bare_verb(step_words: list[str], follows_item: bool) -> bool:
    """As in `/cache/clear`. After an item's id a usual noun counts too, as in `/notes/{id}/archive`."""
    verbs = WRITE_VERBS if follows_item else _USUAL_VERBS - _LONE_NOUNS
    return len(step_words) == 1 and step_words[0] in verbs


def _starts_with_one_of(summary: str, verbs: list[str]) -> bool:
    """As in `/meeting/start`, "Start meeting"."""
    verb = "".join(words_of(summary)[:1]).removesuffix("s")
    return verb in _USUAL_VERBS and verb in verbs


def _acts_on_one(words: list[str]) -> bool:
    """`lockDoor` does, while `purchaseOrders` and `linkTracking` name things."""
    if len(words) != 2 or words[0] not in USUAL_NOUNS or words[1] in _REPORTS | _ASPECTS:
        return False
    return words[1] == "funds" or not (words[1].endswith(("s", "ing")) or words[1] in READ_VERBS)


def _switches_among(parameters: Iterable[Parameter], schemas: Schemas, name: str) -> list[Parameter]:
    """The parameters that can turn a read into a write. `name` is the operation's name and path."""
    # In a list of what has happened, `action=delete` picks the deletions.
    lists_records = not _RECORDS.isdisjoint(words_of(name))
    switches = []
    for parameter in parameters:
        is_command = not lists_records and _is_command(parameter, schemas)
        is_switch = _is_flag(parameter) or _is_override(parameter) or is_command
        if is_switch and not _ABOUT_THE_REPLY.search(parameter.description):
            switches.append(parameter)
    return switches


def _switches_to_write(switch: Parameter, value: Any) -> bool:
    """Whether this value of one of the switches makes the call a write."""
    if isinstance(value, list | tuple):
        return any(_switches_to_write(switch, item) for item in value)
    if isinstance(value, Enum):
        value = value.value
    if value is None:
        return False
    if _is_flag(switch):
        return str(value).lower() not in _OFF
    sense = _sense_of_name(words_of(str(value)))
    return sense is _Sense.WRITES or (sense is _Sense.MAY_WRITE and _plain_name(switch) not in _SETTING_NAMES)


def _values_to_try(switch: Parameter, schemas: Schemas) -> list[Any]:
    """The values that a switch allows. Where it allows any, one that writes."""
    return _listed_values(switch, schemas) or ["delete"]


def _plain_name(parameter: Parameter) -> str:
    return "".join(words_of(parameter.wire_name))


def _is_command(parameter: Parameter, schemas: Schemas) -> bool:
    if parameter.location == "path":  # There, `{operation}` and `{task}` are the ids of such things.
        return _plain_name(parameter) in ("action", "cmd", "command")
    name = _plain_name(parameter)
    if name not in _SETTING_NAMES:
        return name in _COMMAND_NAMES
    # A `mode` or a `task` is mostly a filter, and is taken for one where its description names no change.
    said = words_of(parameter.description)
    return bool(_listed_values(parameter, schemas)) or not said or not _PLAIN_VERBS.isdisjoint(said)


def _listed_values(parameter: Parameter, schemas: Schemas) -> list[Any]:
    shapes = shapes_of(parameter.schema, schemas)
    return [value for shape in shapes + shapes_of(items_of(shapes), schemas) for value in allowed_values(shape)]


def _is_override(parameter: Parameter) -> bool:
    return _plain_name(parameter) in _OVERRIDE_NAMES


def _is_flag(parameter: Parameter) -> bool:
    """`delete=true` or `mark_as_read=1`, but not `delete_time` or `remove_duplicates`."""
    verb, *rest = words_of(parameter.wire_name) or [""]
    if verb in ("force", "auto", "and", "hard") and rest:
        verb, *rest = rest
    if parameter.location == "path":
        return False
    if not rest:
        return verb in _ALWAYS_FLAGS
    return (verb in _ALWAYS_FLAGS or verb in ("mark", "create")) and rest[0] in _FLAG_ENDINGS


def _command_in(path: str) -> str:
    """What a path such as `/?Action=DeleteQueue` orders."""
    found = re.search(r"[?#&](?:action|operation|method|cmd)=([\w.-]+)", path, re.IGNORECASE)
    return found[1] if found else ""


def _last_step(path: str) -> tuple[str, bool]:
    """The last fixed part of a path, and whether it comes right after an item's id."""
    if command := _command_in(path):
        return command, False
    route = re.split(r"[?#]", path)[0]
    steps = [step for step in re.split(r"[/:]", route.removesuffix(".json").removesuffix(".php")) if step]
    for index in reversed(range(len(steps))):
        if not steps[index].startswith("{"):
            return steps[index], index == len(steps) - 1 and "{" in steps[index - 1]
    return "", False


def _words_of_step(step: str) -> list[str]:
    return words_of(_RUN_ON.sub(r"\1 ", step))


def _own_words(operation_id: str, path: str, step: str) -> list[str]:
    """The words that an author chose. Generators add the method, and often make the whole name from the path."""
    name = re.sub(r"^GET_|Using(GET|HEAD)(_\d+)?$", "", operation_id)
    words = words_of(name)
    path_words = words_of(path)
    has_method = "get" in words[:1] + words[-1:] and "get" not in path_words
    is_from_route = has_method and set(words) <= {*path_words, "get", "by"}
    if is_from_route and _sense_of_name(_words_of_step(step)) is _Sense.WRITES:
        return []
    return words


def _sense_of_name(words: list[str]) -> _Sense:
    """By its first verb, which may follow a noun, as in `todos_delete`."""
    for index, word in enumerate(words):
        rest = words[index + 1 :]
        if word in READ_VERBS and (index == 0 or _PLAIN_VERBS.isdisjoint(rest[-1:]) or word == "get"):
            return _Sense.READS
        if word in _PLAIN_VERBS:
            is_in_a_noun = index > 0 and not {"get", "list", "query", "read"}.isdisjoint(rest)
            if is_in_a_noun:
                return _Sense.READS
            return _Sense.NONE if _is_report(words[index:]) else _Sense.WRITES
    return _sense_of_ends(words)


def _sense_of_ends(words: list[str]) -> _Sense:
    if WRITE_VERBS.isdisjoint(words[:1] + words[-1:]) or _is_report(words):
        return _Sense.NONE
    return _Sense.MAY_WRITE


def _starts_with_order(words: list[str]) -> bool:
    if len(words) < 2 or _is_report(words):
        return False
    return words[0] in _PLAIN_VERBS or words[0] in _USUAL_VERBS


def _is_report(words: list[str]) -> bool:
    return len(words) == 2 and words[1] in _REPORTS and words[0] not in _SETTERS


def _sense_of_summary(summary: str) -> _Sense:
    """By the verb that it starts with."""
    text = re.sub(r"<[^<>]*>", " ", summary[:120].lower())
    for verb, phrases in _PHRASES.items():
        for phrase in phrases:
            text = text.replace(phrase, verb)
    words = list(dropwhile(_FILLERS.__contains__, words_of(text)))
    if not words:
        return _Sense.NONE
    stems = {words[0], words[0].removesuffix("s"), words[0].removesuffix("es"), re.sub("ies$", "y", words[0])}
    if stems & READ_VERBS:
        return _Sense.READS
    if stems & _PLAIN_VERBS:
        return _Sense.WRITES
    if not stems & WRITE_VERBS:
        return _Sense.NONE
    # "Archive a note" gives an order, and "Archive statistics" is a title.
    has_object = bool(_ARTICLES.intersection(words[1:2]))
    return _Sense.WRITES if has_object and not stems & {"run", "execute"} else _Sense.MAY_WRITE
