"""The test of one operation against its server, from the first probe to the clean-up."""

import re
from contextlib import suppress

from adapter._flow import Flow
from adapter.errors import ArgumentError, CredentialError, NetworkError
from adapter.testing._contract.mismatches import Mismatch
from adapter.testing._live import behavior
from adapter.testing._live.exchange import Credential
from adapter.testing._live.outcomes import Outcome, Status, Untestable
from adapter.testing._live.prober import NOT_LET_IN, Attempt, Prober
from adapter.testing._live.probes import Probe, probes_for
from adapter.testing._live.resources.endpoints import Endpoint
from adapter.testing._live.run import NoReply, Run
from adapter.testing._live.safety.fixtures import are_distinct, is_worth_trying, ways_to_create
from adapter.testing._live.safety.guard import Marking
from adapter.testing._live.safety.items import entries_of

NEEDS_CREDENTIAL = "it needs the credential"
_BAD_INPUT = (400, 422)
_IN_USE = re.compile(rb"already|duplicate|unique|taken|in use", re.IGNORECASE)
_IGNORES_OPTIONS = "The server ignores an invalid value of an optional parameter, so a caller's slip goes unnoticed."
_NOT_NEW = "few requests were sent, as nothing proves that it makes a new item each time"


def outcome_flow(endpoint: Endpoint, run: Run, subject: str) -> Flow[Outcome]:
    """Test an operation. `subject` is what a baseline calls it.

    Raises `NetworkError` where the server cannot be reached, and `BlockedAddress` where it may not be.
    """
    if endpoint.obstacle:
        tool = endpoint.tool
        return Outcome(tool.name, tool.method, tool.path, "skipped", reason=endpoint.obstacle)
    return (yield from _OperationTest(endpoint, run, subject).flow())


class _OperationTest:
    def __init__(self, endpoint: Endpoint, run: Run, subject: str) -> None:
        self._endpoint, self._run, self._subject = endpoint, run, subject
        self._prober = Prober(endpoint, run)
        self._accepted: list[Attempt] = []
        self._refused: list[Attempt] = []
        self._invalid: list[Attempt] = []

    def flow(self) -> Flow[Outcome]:
        try:
            reason = yield from self._try_until_stopped()
        except GeneratorExit:
            raise
        except BaseException as error:
            for name in (yield from self._prober.ledger.clean_up(verify=False)):
                error.add_note(f"Left behind: {name}")
            raise
        left_behind = yield from self._prober.ledger.clean_up()
        return self._outcome(reason, left_behind)

    def _try_until_stopped(self) -> Flow[str]:
        """Returns why the test could not go on, if it could not."""
        try:
            yield from self._try_all()
        except Untestable as obstacle:
            return str(obstacle)
        except NetworkError:
            if not self._prober.failures:  # Otherwise a probe may have brought the server down, which is the finding.
                raise
        return ""

    def _outcome(self, reason: str, left_behind: list[str]) -> Outcome:
        tool, prober, baseline = self._endpoint.tool, self._prober, self._run.baseline
        if prober.sender.requests and (prober.failures or not reason):
            self._run.found[self._subject] = list(prober.failures)
        failures, accepted = [], []
        for key, failure in prober.failures.items():
            if baseline and baseline.accepts(self._subject, key):
                accepted.append(failure)
            else:
                failures.append(failure)
        return Outcome(
            name=tool.name,
            method=tool.method,
            path=tool.path,
            status=_status(bool(failures), reason),
            requests=prober.sender.requests,
            failures=tuple(failures),
            reason="" if failures else reason,
            notes=(*prober.notes, *(f"left behind: {name}" for name in left_behind)),
            advice=tuple(prober.advice),
            accepted=tuple(accepted),
            left_behind=tuple(left_behind),
        )

    def _try_all(self) -> Flow[None]:
        endpoint, least = self._endpoint, Probe("the least request", "plain", {})
        try:
            least = least._replace(arguments=endpoint.least)
            endpoint.tool._preflight(endpoint.least)
            probes = probes_for(endpoint.tool, endpoint.least, endpoint.full)
        except ArgumentError as error:
            raise Untestable(f"no valid request could be made: {'; '.join(error.faults)}") from error
        except CredentialError as error:
            yield from self._try_credential(least, "none")
            needed = " and ".join(repr(scheme.name) for scheme in endpoint.schemes)
            raise Untestable(f"{NEEDS_CREDENTIAL} {needed}") from error
        try:
            probes = yield from self._prepare(probes)
            yield from self._try_probes(probes)
            yield from self._weigh_refusals()
        except Untestable:
            yield from self._try_credential(least, "none")
            raise
        finally:
            self._weigh_acceptances()
        yield from self._try_credential(self._accepted[0].probe, "none")
        yield from self._try_credential(self._accepted[0].probe, "wrong")
        with suppress(Untestable):
            yield from self._check_behavior()

    def _prepare(self, probes: list[Probe]) -> Flow[list[Probe]]:
        """Before a list is read, put something in it. Before a create is varied, see how it treats a repeat."""
        endpoint, fixtures = self._endpoint, self._prober.fixtures
        if endpoint.action == "creates" and not (yield from self._start_creating()):
            self._prober.notes[_NOT_NEW] = None
            return []
        if self._run.allow_writes and self._is_lister() and endpoint.resources.deleter(endpoint.kind):
            with suppress(Untestable):
                yield from fixtures.own(endpoint.kind)
                if one_entry := behavior.page_size_probe(self._prober):
                    yield from fixtures.make(endpoint.kind)
                    return [*probes, one_entry]
        return probes

    def _start_creating(self) -> Flow[bool]:
        """Make the first item in the safest way that the server takes. Returns whether more may be made."""
        prober, status = self._prober, None
        for arguments, marking in ways_to_create(self._endpoint):
            if status is not None and not is_worth_trying(marking, status):
                break
            prober.marking, prober.marks_prove = marking, marking == "all"
            label = "the least request" if arguments == self._endpoint.least else "the full request"
            attempt = yield from prober.attempt(Probe(label, "plain", arguments), keep=True)
            if attempt is None:
                break
            if attempt.item:
                self._accepted.append(attempt)
                return (yield from self._study_create(attempt, marking))
            status = attempt.reply.status
        prober.marking, prober.marks_prove = "all", True
        return True

    def _study_create(self, first: Attempt, marking: Marking) -> Flow[bool]:
        prober, item = self._prober, first.item
        assert item is not None
        if item.origin in ("ours", "unproven") and (yield from self._refuses_or_doubles(first)):
            prober.ledger.always_new.add(self._endpoint)
            prober.marking, item.origin = "names", "ours"
        with suppress(NoReply):
            yield from prober.fixtures.prove(self._endpoint, item, first.probe.arguments, marking)
        prober.marks_prove = prober.marks_prove or item.origin == "ours"
        yield from behavior.check_create(prober, first)
        yield from prober.ledger.remove(item)
        return item.origin == "ours" or (item.origin == "unproven" and not item.ids)

    def _refuses_or_doubles(self, first: Attempt) -> Flow[bool]:
        """Send the same create again. A server that neither refuses it nor makes a second item reuses what it has."""
        prober = self._prober
        again = yield from prober.send(first.probe._replace(label="the same request again"), first.guarded)
        if again is None or first.item is None:
            return False
        if again.item is None:
            return again.reply.status >= 400
        if not are_distinct(first.item, again.item):
            return False
        again.item.origin = "ours"
        reading = yield from prober.ledger.lookups.read(first.item)
        yield from prober.ledger.remove(again.item)
        return reading is None or not reading.is_missing  # The second may have replaced the first.

    def _try_probes(self, probes: list[Probe]) -> Flow[None]:
        pending = probes[::-1]
        while pending:
            probe = pending.pop()
            if probe.role == "invalid" and not self._accepted:
                break  # Where all is refused, a refusal shows nothing.
            attempt = yield from self._prober.attempt(probe)
            if attempt is None:
                continue
            self._sort(attempt)
            if attempt.reply.status in NOT_LET_IN and not self._accepted:
                yield from self._weigh_shutting_out(attempt)
                break
            if not attempt.reply.succeeded:
                pending += reversed(list(probe.parts))

    def _weigh_refusals(self) -> Flow[None]:
        if not self._accepted:
            raise Untestable(self._why_none_was_accepted())
        self._note_empty_lists()
        for attempt in self._refused:
            yield from self._weigh_refusal(attempt)

    def _sort(self, attempt: Attempt) -> None:
        if attempt.probe.role == "invalid":
            self._invalid.append(attempt)
        elif attempt.reply.status >= 400:
            self._refused.append(attempt)
        else:
            self._accepted.append(attempt)
            if self._endpoint.action == "reads":
                behavior.check_read(self._prober, attempt)

    def _why_none_was_accepted(self) -> str:
        if not self._refused:
            return "no request to it is sure to be harmless"
        return f"the server accepted no valid request: it answered {self._run.shown(self._refused[0].reply)}"

    def _note_empty_lists(self) -> None:
        if all(entries_of(attempt.reply.body) == [] for attempt in self._accepted) and self._is_lister():
            self._prober.notes["every list was empty, so no item was checked"] = None

    def _is_lister(self) -> bool:
        return self._endpoint.resources.lister(self._endpoint.kind) is self._endpoint

    def _weigh_acceptances(self) -> None:
        """Many servers ignore an optional parameter that they cannot read. One that checks some should check all."""
        ignored = self._ignored_options()
        for attempt in self._invalid:
            if not attempt.reply.succeeded:
                continue
            label, got = attempt.probe.label, f"{attempt.reply.status}, so the invalid request was accepted"
            mismatch = Mismatch("status", "a refusal (4xx)", got)
            if _option_of(attempt) in ignored:
                self._prober.advise(_IGNORES_OPTIONS, attempt, mismatch, label)
            else:
                self._prober.fail(label, attempt.exchange, mismatch, label)

    def _ignored_options(self) -> set[str | None]:
        """The optional parameters of which no value was refused, in a read that took every value of a wrong type."""
        options = [attempt for attempt in self._invalid if _option_of(attempt)]
        took_mistyped = {attempt.reply.succeeded for attempt in options if attempt.probe.is_mistyped}
        if self._endpoint.action != "reads" or took_mistyped != {True}:
            return set()
        checked = {_option_of(attempt) for attempt in options if not attempt.reply.succeeded}
        return set(map(_option_of, options)) - checked

    def _weigh_refusal(self, attempt: Attempt) -> Flow[None]:
        """A server may have rules that no schema states, but may not refuse its example or a limit that it names."""
        probe, reply, prober = attempt.probe, attempt.reply, self._prober
        if reply.status not in _BAD_INPUT:
            return
        # Another item may have its name, perhaps one that could not be deleted.
        is_in_use = _IN_USE.search(reply.content or b"") is not None
        if not is_in_use and (yield from self._was_promised(attempt)):
            mismatch = Mismatch("status", "success, as the description allows this request", self._run.shown(reply))
            prober.fail(probe.label, attempt.exchange, mismatch, _subject_of(probe))
        elif is_in_use or probe.role == "plain":
            prober.notes[f"{probe.label} was refused: {self._run.shown(reply)}"] = None

    def _was_promised(self, attempt: Attempt) -> Flow[bool]:
        probe = attempt.probe
        if probe.role == "example":
            return self._is_intact(attempt)
        # What suits an option of one item may depend on that item, as with `/files/{path}?type=directory`.
        if self._endpoint.action == "reads" and self._endpoint.target and probe.varied and probe.varied.options:
            return False
        if probe.role == "limit" and probe.control is not None:
            control = yield from self._prober.attempt(probe._replace(role="edge", arguments=probe.control))
            return control is not None and control.reply.succeeded
        return False

    def _is_intact(self, attempt: Attempt) -> bool:
        """Whether an example was sent as it is written, but for its ids."""
        ids = {reference.parameter.name for reference in self._endpoint.references}
        sent = attempt.guarded.arguments
        return all(name in ids or sent.get(name) == value for name, value in attempt.probe.arguments.items())

    def _weigh_shutting_out(self, attempt: Attempt) -> Flow[None]:
        """A credential that is not recognised must not pass as a skip. One that only lacks a right may."""
        probe, reply = attempt.probe, attempt.reply
        if not self._endpoint.schemes:
            return
        if reply.status == 403:
            wrong = yield from self._prober.attempt(probe._replace(label="a wrong credential"), "wrong")
            if wrong is None or (wrong.reply.status, wrong.reply.content) != (403, reply.content):
                return
        mismatch = Mismatch("status", "that the given credential is accepted", self._run.shown(reply))
        self._prober.fail(probe.label, attempt.exchange, mismatch)

    def _try_credential(self, probe: Probe, credential: Credential) -> Flow[None]:
        if not self._endpoint.schemes or _NOT_NEW in self._prober.notes:
            return
        label = "no credential" if credential == "none" else "a wrong credential"
        attempt = yield from self._prober.attempt(probe._replace(label=label), credential)
        if attempt and attempt.reply.succeeded:
            got = f"{attempt.reply.status}, so the credential is not enforced"
            self._prober.fail(label, attempt.exchange, Mismatch("status", "401 or 403", got))

    def _check_behavior(self) -> Flow[None]:
        if self._endpoint.action == "changes":
            yield from behavior.check_update(self._prober)
        elif self._endpoint.action == "deletes":
            yield from behavior.check_delete(self._prober, self._accepted[0].probe)


def _subject_of(probe: Probe) -> str:
    """The options of one enum are likely to be refused for one reason, and so count as one fault."""
    return probe.varied.label if probe.varied and probe.varied.options else probe.label


def _option_of(attempt: Attempt) -> str | None:
    """The optional parameter outside the body that a probe varied."""
    varied = attempt.probe.varied
    if varied is None or varied.in_body or varied.parameter.required:
        return None
    return varied.parameter.name


def _status(has_failed: bool, reason: str) -> Status:
    if has_failed:
        return "failed"
    return "skipped" if reason else "passed"
