"""Play one operation through the adapter."""

from harness.adapters.addresses import readdressed, why_unaddressable
from harness.adapters.drift import drift
from harness.adapters.replies import Answer, read_answer
from harness.adapters.requests import fill
from harness.adapters.support import placeholders_of, why_unsupported
from harness.conductor import direct
from harness.conductor.knowledge import LINKS, Named, first_new_row, ids_in, links_of, scope_of
from harness.conductor.mirroring import mirror_call
from harness.conductor.pending import act_during
from harness.conductor.references import Resolver
from harness.conductor.repeats import batch_values, earlier_calls
from harness.conductor.stage import NotDone, Stage
from harness.contract.operations import operations
from harness.model.adapter import OperationMapping
from harness.model.scenario import OperationStep
from harness.model.state import State
from harness.model.tmux import ENTITIES
from harness.model.wire import Exchange
from harness.support import limits
from harness.support.files import Json

_DEFAULT_TIMEOUT_SECONDS = 30.0
_COMPARED_WITH_PLAIN = ("read.exact", "server.facts")  # the clauses that need what tmux prints


def play_operation(stage: Stage, spec: OperationStep, lookup: bool = False) -> Answer | None:
    """Record the step, after any listings that it needs. Raises NotDone to end the scenario."""
    name, given = spec.op, spec.args
    operation = operations()[name]
    try:
        mapping = usable_mapping(stage, spec)
        given = {**mapping.defaults, **given}
        args, values = resolver_for(stage).resolve(operation, given, placeholders_of(mapping))
        repeated = earlier_calls(stage, args["last"]) if operation.is_batch else {}
    except NotDone as why:
        step = stage.begin(spec)
        step.status = why.status
        step.reason = why.reason
        if why.status not in ("unsupported", "drifted"):
            raise NotDone("blocked", why.reason) from None
        _work_around(stage, spec)
        return None
    step = stage.begin(spec)
    step.args = args
    step.values = values
    if lookup:
        step.lookup = True
    if repeated:
        values.update(batch_values(repeated))
        stage.observe(repeated=list(repeated))
    before = stage.state
    answer = _make_calls(stage, spec, mapping, values)
    if spec.expect.releases:
        left = stage.await_orphans() if _ends_the_server(spec) else stage.await_release(before)
        stage.observe(release=left)
    after = stage.read_tmux()
    if answer.status == "refusal" and after.rows:
        _observe_reach(stage)
    mirror_call(stage, operation, answer, before)
    if operation.clause in _COMPARED_WITH_PLAIN and answer.status == "success":
        stage.observe(printed=stage.sandbox.driver.tmux(words=step.plain))
    if operation.changes_tmux and answer.is_done:
        _observe_variables(stage, before, after)
    if spec.expect.signalled and answer.is_done:
        stage.observe(is_signalled=stage.sandbox.driver.take_signal(channel=args["channel"]))
    _learn(stage, spec, args, answer, before, after)
    if answer.status == "silence" and not _ends_the_server(spec):
        raise NotDone("blocked", f"the server did not answer {name}")
    if answer.status == "refusal" and lookup:
        raise NotDone("blocked", f"the server refused {name}")
    return answer


def _observe_reach(stage: Stage) -> None:
    """The witness needs only tmux's socket. A server also needs the program, so try that."""
    if why := stage.sandbox.driver.why_unreachable():
        stage.observe(unreachable=why)


def _observe_variables(stage: Stage, before: State, after: State) -> None:
    """Of the variables that any call has given so far, note those that a new program has."""
    old = {row.pid for row in before.rows}
    for row in after.rows:
        if row.pid is None or row.pid in old or row.dead:
            continue
        names = set()
        for step in stage.recording.steps:
            names.update(step.args.get("environment", {}))
        if names:
            variables = stage.sandbox.driver.variables(pid=row.pid, names=sorted(names))
            stage.observe(variables=variables)


def resolver_for(stage: Stage) -> Resolver:
    def lookup(listing: str, args: Json) -> list[Json]:
        answer = play_operation(stage, OperationStep(op=listing, args=args), lookup=True)
        return answer.rows if answer else []

    return Resolver(stage, lookup)


def usable_mapping(stage: Stage, spec: OperationStep) -> OperationMapping:
    """The operation's mapping. Raises NotDone if the port lacks it or the adapter has drifted."""
    name, tmux = spec.op, stage.recording.cell.tmux
    if reason := why_unsupported(stage.surface, name, spec.args, tmux):
        raise NotDone("unsupported", reason)
    mapping = stage.surface.operations[name]
    if spec.expect.timed_out and "timeout" not in placeholders_of(mapping):
        raise NotDone("unsupported", f"{name}: it takes no timeout")
    if spec.tamper and not mapping.calls[0].arguments:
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
    """The params of one of the mapping's tools/call requests."""
    call = mapping.calls[part]
    arguments = fill(call.arguments, values, mapping.tables)
    return {"name": call.tool, "arguments": arguments}


def _ends_the_server(spec: OperationStep) -> bool:
    return any(action.close_stdin or action.terminate for action in spec.during)


def _make_calls(
    stage: Stage, spec: OperationStep, mapping: OperationMapping, values: Json
) -> Answer:
    server = stage.server
    may_wait = "timeout" in operations()[spec.op].arguments["properties"]
    seconds = values.get("timeout", _DEFAULT_TIMEOUT_SECONDS if may_wait else 0)
    exchanges: list[Exchange] = []
    for part in range(len(mapping.calls)):
        page: Json = {}
        for _ in range(limits.PAGES):
            params = tool_call(mapping, part, {**values, **page})
            if spec.tamper:
                params["arguments"] = _tampered(params["arguments"], spec.tamper)
            notes = {"part": part, **({"optional": True} if _ends_the_server(spec) else {})}
            pending = [server.request("tools/call", params, **notes)]
            if part == len(mapping.calls) - 1 and spec.during:
                for _ in range(1, spec.copies):
                    pending.append(server.request("tools/call", params, label="copy"))
                act_during(stage, spec.during, pending, seconds)
            server.await_replies([each for each in pending if each.cancelled_at is None], seconds)
            exchanges.append(pending[0])
            latest = read_answer(stage.surface, spec.op, exchanges[-1:], values)
            if latest.status != "success":
                return latest
            if latest.next_page is None:
                break
            page = {"page": latest.next_page}
        else:
            server.log.overflow = f"more than {limits.PAGES} pages of {params['name']}"
    return read_answer(stage.surface, spec.op, exchanges, values)


def _tampered(arguments: Json, how: str) -> Json:
    if how == "unknown-argument":
        return {**arguments, "no_such_argument": 1}
    # No server can coerce this to text, a number or a target.
    return {**arguments, next(iter(arguments)): [[{"wrong": "type"}]]}


def _learn(
    stage: Stage, spec: OperationStep, args: Json, answer: Answer, before: State, after: State
) -> None:
    if answer.status != "success":
        return
    operation, knowledge = operations()[spec.op], stage.knowledge
    for fields in (answer.fields, *answer.rows):
        knowledge.learn(fields)
    if operation.gives_a_name and "session" in args and operation.about == "session":
        knowledge.learn({"session": args["session"], "session_name": args["name"], **answer.fields})
    if not spec.name or (operation.is_listing and not answer.rows):
        return
    said = answer.rows[0] if operation.is_listing else answer.fields
    named = Named({key: value for key, value in said.items() if isinstance(value, str)})
    if operation.kind == "create":
        named.made, named.older = scope_of(operation.about), ids_in(before)
        named.in_tmux = first_new_row(before, after)
        parent = next((args[entity] for entity in ENTITIES if entity in args), "")
        context = {**knowledge.facts.get(parent, {}), **args}
        inherited = {key: context[key] for key in LINKS if key in context and key not in named.made}
        if operation.about == "session":
            inherited = {"session_name": args["name"]}
        named.fields = inherited | named.fields
        knowledge.learn(named.fields)
    elif "buffer" in operation.result["properties"] and "name" in args:
        named.fields.setdefault("buffer", args["name"])
    knowledge.names[spec.name] = named


def _work_around(stage: Stage, spec: OperationStep) -> None:
    """Do directly what the port cannot, where a later step may depend on it."""
    operation, before = operations()[spec.op], stage.state
    expect = spec.expect
    plain = expect.outcome in (None, "success") and not expect.convention
    if plain and operation.kind != "read" and not spec.during and not spec.tamper:
        args = dict(spec.args)
        for role, entity in operation.targets.items():
            args[role] = stage.knowledge.id_in_tmux(str(args[role]), entity)
        if None not in args.values():
            direct.stand_in_for(stage, operation, args)
            if "buffer" in operation.result["properties"] and "name" in args:
                direct.name_from_tmux(stage, spec.name, {"buffer": args["name"]})
    after = stage.look()
    if operation.is_listing and after.rows:
        direct.name_from_tmux(stage, spec.name, links_of(after.rows[0]))
    elif operation.kind == "create":
        direct.name_from_tmux(stage, spec.name, first_new_row(before, after))
    if spec.name and spec.name not in stage.knowledge.names:
        raise NotDone("unsupported", stage.step.reason)
