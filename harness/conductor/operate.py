"""Play one operation through the adapter."""

from harness.adapters.addresses import readdressed, why_unaddressable
from harness.adapters.drift import drift
from harness.adapters.replies import Answer, read_answer
from harness.adapters.requests import fill
from harness.adapters.schema_choices import placeholders_for
from harness.adapters.support import placeholders_of, why_unsupported
from harness.conductor import direct, disturbing
from harness.conductor.knowledge import (
    LINKS,
    Knowledge,
    Named,
    ids_in,
    links_of,
    links_of_new_row,
    scope_of,
)
from harness.conductor.mirroring import mirror_call
from harness.conductor.pending import act_during
from harness.conductor.references import Resolver
from harness.conductor.repeats import batch_values, earlier_calls
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import Operation, operations
from harness.model.adapter import OperationMapping
from harness.model.scenario import OperationStep
from harness.model.state import State
from harness.model.tmux import ENTITIES
from harness.model.wire import Exchange
from harness.support import limits
from harness.support.files import Json

_DEFAULT_TIMEOUT_SECONDS = 30.0  # what we allow a wait that was given no timeout
UNCOERCIBLE = [[{"wrong": "type"}]]  # no server can take this for text, a number or a target


def play_operation(stage: Stage, spec: OperationStep, lookup: bool = False) -> Answer | None:
    """Record the step, after any listings that it needs. Raises NotDone to end the scenario.

    Returns None if the port lacks the call. `lookup` marks a listing that we added ourselves.
    """
    operation = operations()[spec.op]
    # The step is begun only after this, since each listing that it needs is a step before it.
    try:
        mapping = usable_mapping(stage, spec)
        given = mapping.defaults | spec.args
        args, values = resolver_for(stage).resolve(operation, given, placeholders_of(mapping))
        repeated = earlier_calls(stage, args["last"]) if operation.is_batch else {}
    except NotDone as why:
        stage.leave_out(spec, why.status, why.reason)
        if why.status not in ("unsupported", "drifted"):
            raise NotDone("blocked", why.reason) from None
        _work_around(stage, spec)
        return None

    step = stage.begin(spec)
    step.lookup = lookup
    step.args = args
    step.values = values
    if operation.is_batch:
        step.values |= batch_values(list(repeated.values()))
        stage.observe(repeated=list(repeated))
    before = stage.state
    answer = _make_calls(stage, spec, mapping, step.values)
    _observe_effects(stage, spec, answer, before)
    if answer.status == "success":
        _learn(stage, spec, answer, before)
    if answer.status == "silence" and not _ends_the_server(spec):
        raise NotDone("blocked", f"the server did not answer {spec.op}")
    if answer.status == "refusal" and lookup:
        raise NotDone("blocked", f"the server refused {spec.op}")
    return answer


def _observe_effects(stage: Stage, spec: OperationStep, answer: Answer, before: State) -> None:
    """Read tmux and the twin after a call, and note whatever else its checks will need."""
    operation = operations()[spec.op]
    driver = stage.sandbox.driver
    # This waits, so it comes before tmux is read.
    if spec.expect.releases:
        left = stage.await_orphans() if _ends_the_server(spec) else stage.await_release(before)
        stage.observe(release=left)
    after = stage.read_tmux()
    # We read tmux through its socket alone. A server needs the tmux program too, and is not to
    # blame for a refusal if that does not work.
    if answer.status == "refusal" and after.rows and (why := driver.why_unreachable()):
        stage.observe(unreachable=why)
    mirror_call(stage, operation, answer, before)  # it sets the step's `plain`
    if operation.clause in disturbing.COMPARED_WITH_PLAIN and answer.status == "success":
        stage.observe(printed=driver.tmux(words=stage.step.plain))
    if operation.changes_tmux and answer.is_done:
        _observe_variables(stage, before, after)
    if spec.expect.signalled and answer.is_done:
        stage.observe(is_signalled=driver.take_signal(channel=stage.step.args["channel"]))


def _observe_variables(stage: Stage, before: State, after: State) -> None:
    """Of the variables that any call has given so far, note those that a new program has."""
    names = set()
    for step in stage.recording.steps:
        names.update(step.args.get("environment", {}))
    if not names:
        return
    old_pids = {row.pid for row in before.rows}
    for row in after.rows:
        if row.pid is None or row.pid in old_pids or row.dead:
            continue
        stage.observe(variables=stage.sandbox.driver.variables(pid=row.pid, names=sorted(names)))


def resolver_for(stage: Stage) -> Resolver:
    """A Resolver that plays each listing which it needs as a step of its own."""

    def lookup(listing: str, args: Json) -> list[Json]:
        answer = play_operation(stage, OperationStep(op=listing, args=args), lookup=True)
        return answer.rows if answer else []

    return Resolver(stage, lookup)


def usable_mapping(stage: Stage, spec: OperationStep) -> OperationMapping:
    """The operation's mapping. Raises NotDone if the port lacks it or the adapter has drifted."""
    name = spec.op
    if reason := why_unsupported(stage.surface, name, spec.args, stage.recording.cell.tmux):
        raise NotDone("unsupported", reason)
    mapping = stage.surface.operations[name]
    if spec.expect.timed_out and "timeout" not in placeholders_of(mapping):
        raise NotDone("unsupported", f"{name}: it takes no timeout")
    if spec.tamper and not (mapping.calls[0].arguments and mapping.calls[0].calls_a_tool):
        raise NotDone("unsupported", f"{name}: it takes no arguments")
    if ways := spec.address:
        if reason := why_unaddressable(stage.surface, name, ways):
            raise NotDone("unsupported", reason)
        mapping = readdressed(mapping, stage.surface, ways, stage.sandbox.places["socket_name"])
    if drift(mapping, stage.server.tools or {}):
        if mapping.unverified:
            reason = f"{name}: its mapping is unverified, and does not fit this release"
            raise NotDone("unsupported", reason)
        raise NotDone("drifted", f"the adapter's {name} does not match the server's tools")
    return mapping


def tool_call(mapping: OperationMapping, part: int, values: Json) -> Json:
    """The params of one of the mapping's requests."""
    call = mapping.calls[part]
    arguments: Json = fill(call.arguments, values, mapping.tables)
    if not call.calls_a_tool:
        return arguments
    return {"name": call.tool, "arguments": arguments}


def _ends_the_server(spec: OperationStep) -> bool:
    return any(action.close_stdin or action.terminate for action in spec.during)


def _make_calls(
    stage: Stage, spec: OperationStep, mapping: OperationMapping, values: Json
) -> Answer:
    """Make each of the mapping's calls, with all its pages, until one does not succeed."""
    exchanges: list[Exchange] = []
    for part, call in enumerate(mapping.calls):
        page: Json = {}
        for _ in range(limits.PAGES):
            exchange = _make_one_call(stage, spec, mapping, part, values | page)
            exchanges.append(exchange)
            latest = read_answer(stage.surface, spec.op, [exchange], values)
            if latest.status != "success":
                return latest
            if latest.next_page is None:
                break
            page = {"page": latest.next_page}
        else:
            stage.server.log.overflow = f"more than {limits.PAGES} pages of {call.tool}"
    return read_answer(stage.surface, spec.op, exchanges, values)


def _make_one_call(
    stage: Stage, spec: OperationStep, mapping: OperationMapping, part: int, values: Json
) -> Exchange:
    """Send one request, take the step's actions while it is pending, and await its reply."""
    server = stage.server
    method = mapping.calls[part].method
    params = tool_call(mapping, part, _values_to_send(spec, values))
    if spec.tamper:
        params["arguments"] = _tampered(params["arguments"], spec.tamper)
    # Only the last call does the operation's work. Any before it prepare for that.
    is_the_last = part == len(mapping.calls) - 1
    disturbance = spec.disturb if is_the_last and "page" not in values else None
    seconds = _seconds_it_may_wait(operations()[spec.op], values)
    if disturbance:
        disturbing.before_the_request(stage, disturbance)
    exchange = server.request(method, params, optional=_ends_the_server(spec), part=part)
    pending = [exchange]
    if disturbance:
        disturbing.after_the_request(stage, disturbance, pending)
    was_over_too_soon = spec.disturb and "disturbed_at" not in stage.step.observed
    if spec.during and is_the_last and not was_over_too_soon:
        for _ in range(spec.copies - 1):
            pending.append(server.request(method, params, label="copy"))
        act_during(stage, spec.during, pending, seconds)
    if disturbance:
        stage.sandbox.driver.release_all()
    server.await_replies([each for each in pending if each.cancelled_at is None], seconds)
    if disturbance:
        disturbing.after_the_reply(stage, disturbance)
    return exchange


def _values_to_send(spec: OperationStep, values: Json) -> Json:
    withheld = set()
    for name in spec.leave_out:
        withheld |= placeholders_for(name, operations()[spec.op])
    return {name: value for name, value in values.items() if name not in withheld}


def _seconds_it_may_wait(operation: Operation, values: Json) -> float:
    """How long the call may take on purpose, beyond the time that any reply is allowed."""
    default = _DEFAULT_TIMEOUT_SECONDS if "timeout" in operation.argument_schemas else 0
    seconds: float = values.get("timeout", default)
    return seconds


def _tampered(arguments: Json, how: str) -> Json:
    if how == "unknown-argument":
        return {**arguments, "no_such_argument": 1}
    first = next(iter(arguments))
    return {**arguments, first: UNCOERCIBLE}


def _learn(stage: Stage, spec: OperationStep, answer: Answer, before: State) -> None:
    """Remember what a successful reply says, and what the step's `as` now stands for."""
    operation = operations()[spec.op]
    knowledge = stage.knowledge
    args = stage.step.args
    for fields in (answer.fields, *answer.rows):
        knowledge.learn(fields)
    # The reply to a rename need not repeat the name. If it does, that is how tmux spells it.
    if operation.gives_a_name and operation.about == "session" and "session" in args:
        knowledge.learn({"session": args["session"], "session_name": args["name"], **answer.fields})

    if not spec.name or (operation.is_listing and not answer.rows):
        return
    said = answer.rows[0] if operation.is_listing else answer.fields
    fields = {key: value for key, value in said.items() if isinstance(value, str)}
    if operation.kind == "create":
        named = Named(
            fields=_inherited_links(knowledge, operation, args) | fields,
            made=scope_of(operation.about),
            older=ids_in(before),
            in_tmux=links_of_new_row(before, stage.state),
        )
        knowledge.learn(named.fields)
    else:
        named = Named(fields)
        if _names_a_buffer(operation, args):
            named.fields.setdefault("buffer", args["name"])
    knowledge.names[spec.name] = named


def _inherited_links(knowledge: Knowledge, operation: Operation, args: Json) -> Json:
    """What the call alone tells of a new thing, such as that a pane is in its target's window."""
    if operation.about == "session":
        return {"session_name": args["name"]}
    known = dict(args)
    for entity in ENTITIES:
        if entity in args:
            known = knowledge.facts.get(args[entity], {}) | args
            break
    made = scope_of(operation.about)
    return {key: known[key] for key in LINKS if key in known and key not in made}


def _names_a_buffer(operation: Operation, args: Json) -> bool:
    return "buffer" in operation.result_schemas and "name" in args


def _work_around(stage: Stage, spec: OperationStep) -> None:
    """Do directly what the port cannot, where a later step may depend on it."""
    operation = operations()[spec.op]
    before = stage.state
    if operation.kind != "read" and _is_sure_to_succeed(spec):
        args = dict(spec.args)
        for role, entity in operation.targets.items():
            args[role] = stage.knowledge.id_in_tmux(str(args[role]), entity)
        if None not in args.values():  # a made-up target has no id
            direct.stand_in_for(stage, operation, args)
            if _names_a_buffer(operation, args):
                direct.name_from_tmux(stage, spec.name, {"buffer": args["name"]})
    after = stage.look()
    if operation.is_listing and after.rows:
        direct.name_from_tmux(stage, spec.name, links_of(after.rows[0]))
    elif operation.kind == "create":
        direct.name_from_tmux(stage, spec.name, links_of_new_row(before, after))
    # Later steps use the name, so they cannot be played without it.
    if spec.name and spec.name not in stage.knowledge.names:
        raise NotDone("unsupported", stage.step.reason)


def _is_sure_to_succeed(spec: OperationStep) -> bool:
    """Whether every right server would do the call's work, so that later steps can rely on it."""
    must_succeed = spec.expect.outcome in (None, "success") and not spec.expect.convention
    is_disturbed = spec.actions or spec.tamper or spec.leave_out
    return must_succeed and not is_disturbed
