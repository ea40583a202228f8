"""Testing one operation against its server."""

import re
from dataclasses import dataclass, field
from itertools import count

from adapter._flow import Flow
from adapter._net.redaction import redact
from adapter._spec.api import SAFE_METHODS
from adapter._spec.document import Json
from adapter._spec.model import is_json
from adapter._tools.arguments import OMIT
from adapter._tools.http_tool import HttpTool
from adapter.errors import ArgumentError, CredentialError, LimitExceeded, NetworkError
from adapter.testing._contract.contract import Contract
from adapter.testing._contract.exchange import Credential, Exchange, Reply, required_schemes
from adapter.testing._contract.mismatches import Mismatch, brief
from adapter.testing._contract.outcomes import Failure, Outcome, Untestable
from adapter.testing._live.identity import entries_of
from adapter.testing._live.items import Items
from adapter.testing._live.probes import NO_ITEM, Probe, probes_for
from adapter.testing._live.resources import Resources
from adapter.testing._samples.formats import is_valid

_BAD_INPUT = (400, 422)
_NOT_LET_IN = (401, 403)
_IN_USE = re.compile(rb"already|duplicate|unique|taken|in use", re.IGNORECASE)
_MOST_FAILURES = 20
_MOST_SILENCES = 2


@dataclass
class Run:
    """What the tests of one plugin share."""

    resources: Resources
    allow_writes: bool
    secrets: tuple[str, ...] = ()
    """Every secret sent so far. A server may quote one in a later reply."""
    serial: "count[int]" = field(default_factory=count)


class _NoReply(Exception):
    def __init__(self, exchange: Exchange, error: NetworkError | LimitExceeded) -> None:
        self.exchange, self.error = exchange, error


class Trial:
    def __init__(self, tool: HttpTool, run: Run) -> None:
        self._tool, self._run = tool, run
        self._contract = Contract(tool._operation)
        self._items = Items(run.resources, run.allow_writes, self._send, run.serial)
        self._failures: dict[tuple[str, ...], Failure] = {}
        self._notes: dict[str, None] = {}
        self._accepted: list[Probe] = []
        self._requests = self._silences = 0

    def flow(self) -> Flow[Outcome]:
        """Raises `NetworkError` where the server cannot be reached at all, and `BlockedAddress` where it may not be."""
        tool, reason = self._tool, ""
        try:
            yield from self._try_all()
        except Untestable as obstacle:
            reason = str(obstacle)
        finally:
            yield from self._items.remove_all()
        if left := self._items.left_behind:
            self._notes[f"{left} item{'s' * (left > 1)} that it made could not be deleted"] = None
        return Outcome(
            tool.name,
            tool.method,
            tool.path,
            "failed" if self._failures else "skipped" if reason else "passed",
            self._requests,
            tuple(self._failures.values()),
            "" if self._failures else reason,
            tuple(self._notes),
        )

    def _try_all(self) -> Flow[None]:
        tool = self._tool
        only_reads = tool.method in SAFE_METHODS and self._run.resources.effect(tool) == "reads"
        if not only_reads and not self._run.allow_writes:
            raise Untestable("it may write, and writes are not allowed")
        try:
            probes = probes_for(tool, self._items.fixed_names(tool))
            tool._preflight(probes[0].arguments)
        except ArgumentError as error:
            raise Untestable(f"no valid request could be made: {'; '.join(error.faults)}") from error
        except CredentialError as error:
            yield from self._try_credential(probes[0], "none")
            needed = " and ".join(repr(scheme.name) for scheme in required_schemes(tool))
            raise Untestable(f"it needs the credential {needed}") from error
        yield from self._items.prepare(tool)
        try:
            yield from self._try_probes(probes)
        except Untestable:
            yield from self._try_credential(probes[0], "none")
            raise
        yield from self._try_credential(self._accepted[0], "none")
        yield from self._try_credential(self._accepted[0], "wrong")

    def _try_probes(self, probes: list[Probe]) -> Flow[None]:
        refused: list[tuple[Probe, Exchange, Reply]] = []
        answer, lists, shut_out = "", [], None
        for probe in probes:
            if probe.role == "invalid" and not self._accepted:
                break  # Where all is refused, a refusal shows nothing.
            if (sent := (yield from self._try(probe))) is None:
                continue
            exchange, reply = sent
            if probe.role == "invalid":
                if reply.succeeded:
                    got = f"{reply.status}, so the invalid request was accepted"
                    self._fail(probe.label, exchange, Mismatch("status", "a refusal (4xx)", got), probe.label)
            elif reply.status < 400:
                self._accepted.append(probe)
                lists.append(entries_of(reply.body) if len(reply.content or b"") < 2**12 else None)
            else:
                answer = answer or self._shown(reply)
                refused += [(probe, exchange, reply)] * (reply.status in _BAD_INPUT)
                if reply.status in _NOT_LET_IN and not self._accepted:
                    shut_out = probe, exchange, reply
                    break
        if not self._accepted and shut_out:
            yield from self._weigh_shutting_out(*shut_out)
        if not self._accepted:
            raise Untestable(f"the server accepted no valid request: it answered {answer}")
        resources = self._run.resources
        if resources.lister(resources.kind(self._tool)) is self._tool and all(entries == [] for entries in lists):
            self._notes["every list was empty, so no item was checked"] = None
        for probe, exchange, reply in refused:
            yield from self._weigh_refusal(probe, exchange, reply)

    def _weigh_refusal(self, probe: Probe, exchange: Exchange, reply: Reply) -> Flow[None]:
        """A server may have rules that no schema states, but may not refuse its example or a limit that it names."""
        # It may be refused because another item has its name, perhaps one that could not be deleted.
        if _IN_USE.search(reply.content or b""):
            self._notes[f"{probe.label} was refused: {self._shown(reply)}"] = None
            return
        in_body = [p.name for p in self._tool.parameters if p.location in ("field", "body")]
        is_intact = all(exchange.arguments.get(name) == probe.arguments.get(name) for name in in_body)
        promised = probe.role == "example" and is_intact and not self._items.left_behind
        if probe.role == "limit" and probe.control is not None:
            control = yield from self._try(probe._replace(role="plain", arguments=probe.control))
            promised = control is not None and control[1].succeeded
        if promised:
            mismatch = Mismatch("status", "success, as the description allows this request", self._shown(reply))
            self._fail(probe.label, exchange, mismatch, probe.label)
        elif probe.role == "plain":
            self._notes[f"{probe.label} was refused: {self._shown(reply)}"] = None

    def _weigh_shutting_out(self, probe: Probe, exchange: Exchange, reply: Reply) -> Flow[None]:
        """A credential that is not recognised must not pass as a skip. One that only lacks a right may."""
        if not required_schemes(self._tool):
            return
        if reply.status == 403:
            wrong = yield from self._try(probe._replace(label="a wrong credential"), "wrong")
            if wrong is None or (wrong[1].status, wrong[1].content) != (403, reply.content):
                return
        self._fail(
            probe.label, exchange, Mismatch("status", "that the given credential is accepted", self._shown(reply))
        )

    def _try_credential(self, probe: Probe, credential: Credential) -> Flow[None]:
        if not required_schemes(self._tool):
            return
        probe = probe._replace(label="no credential" if credential == "none" else "a wrong credential")
        sent = yield from self._try(probe, credential)
        if sent and sent[1].succeeded:
            got = f"{sent[1].status}, so the credential is not enforced"
            self._fail(probe.label, sent[0], Mismatch("status", "401 or 403", got), "credential")

    def _try(self, probe: Probe, credential: Credential = "own") -> Flow[tuple[Exchange, Reply] | None]:
        """Send a probe and judge the reply. None where it could not be written, or got no reply."""
        tool, items = self._tool, self._items
        try:
            arguments: Json = yield from items.aimed(tool, probe.arguments, probe.varied)
            exchange = Exchange(tool, arguments, credential, probe.damage)
        except ArgumentError:
            return None
        except Untestable:
            if credential == "own":
                raise
            return None
        if probe.role == "invalid" and (varied := probe.varied) and not probe.damage:
            value = arguments.get(varied.name, OMIT)
            if value is not OMIT and is_valid(value, varied.schema, tool.schemas):
                return None  # Its fault was in an id, which had to be replaced.
        try:
            reply = yield from self._send(exchange, own=True)
        except _NoReply as silence:
            self._fail(probe.label, exchange, Mismatch("reply", "a whole one", str(silence.error)))
            self._silences += 1
            if self._silences >= _MOST_SILENCES:
                raise Untestable("it does not answer") from None
            return None
        if made := items.record(tool, arguments, reply):
            yield from items.remove(made)
        if reply.status == 429:
            raise Untestable("the server is limiting the rate of requests (429)")
        for mismatch in self._mismatches(probe, credential, reply):
            self._fail(probe.label, exchange, mismatch)
        return exchange, reply

    def _mismatches(self, probe: Probe, credential: Credential, reply: Reply) -> list[Mismatch]:
        if reply.status >= 500:
            return [Mismatch("status", "no server error", self._shown(reply))]
        # A security scheme implies its refusal. And a router refuses an odd path before the operation sees it.
        undeclared = self._contract.response_for(reply.status) is None
        implied = undeclared and reply.status in _NOT_LET_IN and bool(required_schemes(self._tool))
        odd_path = probe.varied is not None and probe.varied.location == "path" and probe.role in ("edge", "invalid")
        as_json = is_json(reply.headers.get("content-type", ""))
        by_router = probe.role == "invalid" or not (as_json or probe.label.endswith(NO_ITEM))
        if implied or (odd_path and by_router and reply.status == 404):
            return []
        found = self._contract.judge_reply(reply.status, reply.headers, reply.content, self._run.secrets)
        return [m._replace(got=self._shown(reply)) if m.place == "status" else m for m in found]

    def _send(self, exchange: Exchange, own: bool = False) -> Flow[Reply]:
        """`own` is a request to the operation under test, rather than one that makes or finds an item."""
        try:
            reply = yield from exchange.send()
        except (NetworkError, LimitExceeded) as error:
            if isinstance(error, NetworkError) and not error.maybe_sent and not self._failures:
                raise
            self._requests += 1
            if own:
                raise _NoReply(exchange, error) from None
            return Reply(504, {}, b"", ())
        self._requests += 1
        self._run.secrets = tuple({*self._run.secrets, *reply.secrets})
        return reply

    def _shown(self, reply: Reply) -> str:
        said = reply.headers.get("location") if 300 <= reply.status < 400 else None if reply.succeeded else reply.body
        return f"{reply.status} {brief(redact(said, self._run.secrets), 200)}" if said else str(reply.status)

    def _fail(self, label: str, exchange: Exchange, mismatch: Mismatch, distinction: str = "") -> None:
        """A fault is reported once, with the first request that showed it."""
        key = (*mismatch.kind, distinction)
        if key not in self._failures and len(self._failures) < _MOST_FAILURES:
            secrets = self._run.secrets
            place, expected, got = redact(list(mismatch), secrets)
            self._failures[key] = Failure(label, place, expected, got, exchange.curl(secrets))
