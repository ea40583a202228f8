"""Sending a probe to the operation under test, and holding its reply to the description."""

from typing import NamedTuple

from adapter._flow import Flow
from adapter._net.redaction import redact
from adapter._spec.model import is_json
from adapter.errors import ArgumentError
from adapter.testing._contract.mismatches import Mismatch
from adapter.testing._live.exchange import Credential, Exchange, Reply
from adapter.testing._live.outcomes import Failure, Untestable
from adapter.testing._live.probes import Probe
from adapter.testing._live.resources.endpoints import Endpoint
from adapter.testing._live.run import NoReply, Run, Sender
from adapter.testing._live.safety.fixtures import Fixtures
from adapter.testing._live.safety.guard import Guarded, Marking, Unsafe
from adapter.testing._live.safety.items import Item
from adapter.testing._live.safety.ledger import Ledger
from adapter.testing._samples.formats import is_valid

NOT_LET_IN = (401, 403)
_MOST_FAILURES = 20
_MOST_SILENCES = 2


class Attempt(NamedTuple):
    """A probe that was answered."""

    probe: Probe
    guarded: Guarded
    exchange: Exchange
    reply: Reply
    item: Item | None
    """The item that it made, or was aimed at."""


class Prober:
    """Gathers what the probes of one operation show."""

    def __init__(self, endpoint: Endpoint, run: Run) -> None:
        self.endpoint, self.run = endpoint, run
        self.sender = Sender(run)
        self.ledger = Ledger(endpoint.resources, self.sender)
        self.fixtures = Fixtures(self.ledger)
        self.failures: dict[str, Failure] = {}
        """By the words under which a baseline lists them."""
        self.advice: dict[str, None] = {}
        self.notes: dict[str, None] = {}
        self.marking: Marking = "all" if endpoint.action == "creates" else "names"
        self.marks_prove = self.marking == "all"
        self._silences = 0
        self._server_errors: set[int] = set()
        self._last_validated: tuple[object, ...] = ()

    def attempt(self, probe: Probe, credential: Credential = "own", *, keep: bool = False) -> Flow[Attempt | None]:
        """Send a probe, and delete what it made unless `keep` is set. None where it is unsafe, or got no reply."""
        guarded = yield from self.aim(probe, credential)
        if guarded is None:
            return None
        attempt = yield from self.send(probe, guarded, credential)
        if attempt and self.endpoint.action == "creates" and not keep:
            yield from self.ledger.remove(attempt.item)
        return attempt

    def aim(self, probe: Probe, credential: Credential = "own") -> Flow[Guarded | None]:
        """A probe's arguments as they may be sent."""
        marking = self.marking
        if probe.role == "example" and self.endpoint in self.ledger.always_new:
            marking = "taken"
        try:
            guarded = yield from self.fixtures.aim(self.endpoint, probe.arguments, marking, probe.varied)
        except Unsafe:
            return None
        except Untestable:
            if credential == "own" and probe.role == "plain":
                raise
            return None
        return guarded if _keeps_its_point(probe, guarded) else None

    def send(self, probe: Probe, guarded: Guarded, credential: Credential = "own") -> Flow[Attempt | None]:
        """Send and validate. What it makes stays until it is removed from the ledger, or the test ends."""
        try:
            exchange = Exchange(self.endpoint.tool, guarded.arguments, credential, probe.damage)
        except ArgumentError:
            return None
        try:
            reply, item = yield from self._exchange(guarded, exchange)
            if reply.status == 503 and 503 not in self._server_errors:  # It may only have been busy.
                reply, item = yield from self._exchange(guarded, exchange)
        except NoReply as silence:
            self.fail(probe.label, exchange, Mismatch("reply", "a whole one", str(silence)))
            self._silences += 1
            if self._silences >= _MOST_SILENCES:
                raise Untestable("it does not answer") from None
            return None
        if reply.status == 429:
            raise Untestable("the server is limiting the rate of requests (429)")
        attempt = Attempt(probe, guarded, exchange, reply, item)
        self._validate(attempt)
        return attempt

    def fail(self, request: str, exchange: Exchange, mismatch: Mismatch, distinction: str = "") -> None:
        """A fault is reported once, with the first request that showed it, or once for each `distinction`."""
        secrets = self.run.secrets
        key = "{}: expected {}".format(*mismatch.identity)
        if distinction:
            key += f" ({distinction})"
        if key not in self.failures and len(self.failures) < _MOST_FAILURES:
            place, expected, got = redact(list(mismatch[:3]), secrets)
            self.failures[key] = Failure(request, place, expected, got, exchange.curl(secrets))

    def advise(self, advice: str, attempt: Attempt, mismatch: Mismatch, distinction: str) -> None:
        """Give advice, which a strict run takes as a failure."""
        if self.run.strict:
            self.fail(attempt.probe.label, attempt.exchange, mismatch, distinction)
        else:
            self.advice[advice] = None

    def _exchange(self, guarded: Guarded, exchange: Exchange) -> Flow[tuple[Reply, Item | None]]:
        if self.endpoint.action == "creates":
            return (yield from self.ledger.create(self.endpoint, guarded, exchange, self.marks_prove))
        item = self.fixtures.target_of(self.endpoint)
        if self.endpoint.action == "reads":
            return (yield from self.sender.send(exchange)), item
        with self.run.uninterrupted():
            reply = yield from self.sender.send(exchange)
            if reply.succeeded:
                self.fixtures.follow(self.endpoint, reply)
        return reply, item

    def _validate(self, attempt: Attempt) -> None:
        probe, reply, contract = attempt.probe, attempt.reply, self.endpoint.contract
        # A 501 that is declared is how the server says that it does not offer something.
        if reply.status >= 500 and not (reply.status == 501 and "501" in contract.responses):
            self._fail_for_server_error(attempt)
        elif _is_refused_by_router(probe, reply):
            return
        elif contract.is_undeclared(reply.status):
            self._judge_undeclared(attempt)
        elif probe.role != "invalid" or not reply.succeeded:  # Otherwise it may only echo the invalid value.
            self._validate_declared(attempt)

    def _validate_declared(self, attempt: Attempt) -> None:
        reply, contract = attempt.reply, self.endpoint.contract
        said = contract.validated_parts(reply.status, reply.headers, reply.content)
        if said == self._last_validated:  # Many probes get the same reply as the one before.
            return
        self._last_validated = said
        for mismatch in contract.validate_reply(reply.status, reply.headers, reply.content, self.run.secrets):
            self.fail(attempt.probe.label, attempt.exchange, mismatch)

    def _fail_for_server_error(self, attempt: Attempt) -> None:
        """Once for each argument that causes one, unless an ordinary request gets it too."""
        varied, status = attempt.probe.varied, attempt.reply.status
        if status in self._server_errors:
            return
        if varied is None and attempt.probe.role != "invalid":
            self._server_errors.add(status)
        mismatch = Mismatch("status", "no server error", self.run.shown(attempt.reply))
        distinction = f"{status} for {varied.parameter.name}" if varied else str(status)
        self.fail(attempt.probe.label, attempt.exchange, mismatch, distinction)

    def _judge_undeclared(self, attempt: Attempt) -> None:
        status = attempt.reply.status
        if status in NOT_LET_IN and self.endpoint.schemes:  # A security scheme implies its refusal.
            return
        declared = ", ".join(self.endpoint.contract.responses)
        mismatch = Mismatch("status", f"a declared one ({declared})", self.run.shown(attempt.reply))
        # A 405 to an ordinary request says that the operation is not there.
        if status < 400 or (status == 405 and attempt.probe.varied is None and _is_from_router(attempt.reply)):
            self.fail(attempt.probe.label, attempt.exchange, mismatch, str(status))
        else:
            advice = f"The server refuses with {status}, which the description does not declare."
            self.advise(advice, attempt, mismatch, str(status))


def _keeps_its_point(probe: Probe, guarded: Guarded) -> bool:
    """The fault of an invalid probe may have been in a value that had to be replaced or left out."""
    if probe.role != "invalid" or probe.varied is None or probe.damage:
        return True
    parameter = probe.varied.parameter
    if parameter.name not in guarded.arguments:
        return parameter.required
    return not is_valid(guarded.arguments[parameter.name], parameter.schema, probe.varied.schemas)


def _is_from_router(reply: Reply) -> bool:
    """An operation that refuses with 405 explains that in JSON, and lists no other methods."""
    return "allow" in reply.headers or not is_json(reply.headers.get("content-type", ""))


def _is_refused_by_router(probe: Probe, reply: Reply) -> bool:
    """An odd path may be refused before the operation sees it, and so not as the operation would."""
    if reply.status != 404 or probe.varied is None or probe.varied.parameter.location != "path":
        return False
    return probe.role == "invalid" or (probe.role == "edge" and not is_json(reply.headers.get("content-type", "")))
