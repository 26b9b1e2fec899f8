"""Between two releases, what differs only in our adapters is never shown as the port's."""

import pytest
from msgspec.structs import replace
from test_report_diff import run_of

from harness.contract.clauses import clauses
from harness.model.adapter import Launch, MappedCall, MistypedLaunch, OperationMapping, Surface
from harness.model.coverage import Coverage, Signature, ToolCoverage
from harness.model.keys import StoredCase
from harness.model.results import Evidence, StoredCall
from harness.report.adapter_changes import _REACHES
from harness.report.diff import compare
from harness.report.gaps import Unjudged, gap_of
from harness.runs.coverage import coverage_of

WINDOW_NAME = "value/create_session.window_name"


def mapping(op, result=(), limits=(), **arguments):
    """Give a surface that does the operation with the tool `tool`."""
    call = MappedCall("tool", arguments, result=dict(result))
    return Surface(operations={op: OperationMapping([call], limits=dict(limits))})


def declaring(surface, **conventions):
    return replace(surface, conventions=conventions)


CREATES = mapping("create_session", name="{name}")
NAMES_THE_WINDOW = mapping("create_session", name="{name}", window="{window_name}", x="{width}")
READS_THE_PANE = mapping("create_session", result={"pane": "$.pane_id"}, name="{name}")
LIMITS_THE_NAME = mapping("create_session", limits={"name": {"pattern": "^a"}}, name="{name}")
RUNS = mapping("run", pane="{pane.id}", command="{command}", timeout="{timeout}")
RUNS_BY_WINDOW = declaring(RUNS, addresses={"window": {"pane": "window"}})
HAS_A_POLICY = Surface(launch=Launch(policy={"socket_name": "SOCKET"}))
CAN_MISTYPE = Surface(launch=Launch(mistyped=MistypedLaunch()))
GUARDS = declaring(Surface(), guards_caller=True)
EVERY_ARGUMENT = ("name", "window", "pane", "command", "timeout")


def release(version, scenario, clause, outcome, surface, takes=EVERY_ARGUMENT, returns=None):
    """Give a run of one check. Its server lists `tool`, which takes and returns these."""
    run = run_of(f"a@{version} other c pass", f"a@{version} {scenario} {clause} {outcome}")
    signature = Signature([], {}, {}, {}, returns)
    tools = {"tool": ToolCoverage("judged", dict.fromkeys(takes, "judged"), signature)}
    subjects = [replace(run.subjects[0], surface=surface)]
    return replace(run, subjects=subjects, coverage={f"a@{version}": Coverage(tools, {}, {}, [])})


def after_a_call(version, scenario, clause, surface, op, *aspects, kind="altered", **fields):
    """Give a run that made one call, with a finding for each aspect."""
    run = release(version, scenario, "server.answers", "pass", surface)
    case = StoredCase(scenario=scenario, call=1)
    call = StoredCall(0, op, "tool", case, refused="refusals" in fields)
    answers = replace(run.results.pop(), calls=[call])
    findings = [Evidence(each, kind, case, op, each) for each in aspects]
    outcome = "unsupported" if fields else "fail" if findings else "pass"
    result = replace(answers, clause=clause, outcome=outcome, calls=None, **fields)
    run.results.extend([answers, replace(result, findings=findings)])
    return run


def changes(old, new):
    difference = compare(old, new)
    return [change.kind for change in difference.changes], difference.not_the_ports


@pytest.mark.parametrize("outcome", ["pass", "fail x"])
@pytest.mark.parametrize(
    ("scenario", "unable", "able"),
    [
        (WINDOW_NAME, Surface(), NAMES_THE_WINDOW),
        (WINDOW_NAME, CREATES, NAMES_THE_WINDOW),
        ("world/by-window.run", RUNS, RUNS_BY_WINDOW),
        ("capability/socket", Surface(), HAS_A_POLICY),
        ("startup/mistyped-policy", Surface(), CAN_MISTYPE),
        ("capability/other-socket", Surface(), GUARDS),
        ("readonly/unmapped", CREATES, Surface()),
    ],
)
def test_what_only_one_adapter_can_play_is_no_change(scenario, unable, able, outcome):
    without = release(1, scenario, "c", "unsupported", unable)
    with_it = release(2, scenario, "c", outcome, able)
    assert changes(without, with_it) == changes(with_it, without) == ([], 1)


@pytest.mark.parametrize(
    ("scenario", "clause", "able", "unable"),
    [
        (WINDOW_NAME, "create.effect", NAMES_THE_WINDOW, CREATES),
        ("world/by-window.run", "run.output", RUNS_BY_WINDOW, RUNS),
    ],
)
def test_an_argument_that_the_port_has_lost_is_a_regression(scenario, clause, able, unable):
    old = release(1, scenario, clause, "pass", able)
    new = release(2, scenario, clause, "unsupported", unable, takes=["name", "pane", "command"])
    assert changes(old, new) == (["regression"], 0)


def test_a_result_field_is_the_ports_loss_only_if_its_schema_shows_so():
    for returns, expected in (["pane_id"], ([], 1)), (["id"], (["regression"], 0)):
        old = release(1, "effect/duplicate-name", "c", "pass", READS_THE_PANE)
        new = release(2, "effect/duplicate-name", "c", "unsupported", CREATES, returns=returns)
        assert changes(old, new) == expected


@pytest.mark.parametrize(
    ("scenario", "clause", "op", "aspect", "conventions", "is_ours"),
    [
        ("listing/several", "listing.order", "list_panes", "x", {"listing_order": "tmux"}, True),
        ("listing/several", "reply.facts", "list_panes", "x", {"listing_order": "tmux"}, False),
        ("world/brackets.inputs", "keys.arrive", "paste", "x", {"paste_brackets": "sent"}, True),
        ("world/brackets.inputs", "keys.arrive", "press_key", "x", {"paste_brackets": "a"}, False),
        ("effect/paste", "keys.arrive", "paste", "x", {"paste_brackets": "sent"}, False),
        ("effect/paste", "state.unchanged", "paste", "file", {"keeps_files": ["*"]}, True),
        ("effect/paste", "state.unchanged", "paste", "program", {"keeps_files": ["*"]}, False),
    ],
)
def test_a_convention_of_one_adapter_explains_only_the_findings_that_it_bears_on(
    scenario, clause, op, aspect, conventions, is_ours
):
    old = after_a_call(1, scenario, clause, Surface(), op)
    new = after_a_call(2, scenario, clause, Surface(conventions=conventions), op, aspect)
    assert changes(old, new) == (([], 1) if is_ours else (["regression"], 0))


def test_the_clauses_that_conventions_bear_on_are_in_the_contract():
    for reach in _REACHES.values():
        assert set(reach.clauses) <= clauses().keys()


def test_a_finding_that_is_now_a_declared_choice_or_limit_is_no_fix():
    where = ("effect/duplicate-name", "call.refused")
    old = after_a_call(1, *where, CREATES, "create_session", "x", kind="refused")
    falls_back = declaring(CREATES, missing_directory="falls-back")
    assert changes(old, after_a_call(2, *where, falls_back, "create_session", choices=1)) == ([], 1)
    limited = after_a_call(2, *where, LIMITS_THE_NAME, "create_session", limits=1)
    assert changes(old, limited) == ([], 1)
    assert changes(old, after_a_call(2, *where, falls_back, "create_session")) == (["fix"], 0)


def test_the_ports_own_change_shows_beside_one_of_ours():
    def run(version, surface, *aspects, **fields):
        where = ("effect/duplicate-name", "reply.subject")
        return after_a_call(version, *where, surface, "create_session", *aspects, **fields)

    assert changes(run(1, CREATES), run(2, READS_THE_PANE, "pane")) == ([], 1)
    assert changes(run(1, CREATES, "name"), run(2, READS_THE_PANE, "pane")) == (["fix"], 0)
    assert changes(run(1, CREATES), run(2, READS_THE_PANE, refusals=1)) == (["regression"], 0)
    (change,) = compare(run(1, CREATES), run(2, READS_THE_PANE, "pane", "name")).changes
    assert (change.kind, change.summary) == ("regression", "name")


@pytest.mark.parametrize(
    ("scenario", "surface", "takes", "gap"),
    [
        (WINDOW_NAME, CREATES, ["name", "window"], Unjudged.NOT_MAPPED),
        (WINDOW_NAME, CREATES, ["name"], Unjudged.LACKS),
        (
            WINDOW_NAME,
            replace(CREATES, unjudged={"*.hue": "why"}),
            ["name", "hue"],
            Unjudged.LACKS,
        ),
        ("world/by-window.run", RUNS, ["pane", "command", "window"], Unjudged.NOT_MAPPED),
        ("world/by-window.run", RUNS, ["pane", "command"], Unjudged.LACKS),
        ("capability/socket", mapping("list_sessions"), [], Unjudged.NOT_MAPPED),
        (
            "capability/socket",
            HAS_A_POLICY,
            [],
            Unjudged.NOT_MAPPED,
        ),  # it does not map the listing
        ("startup/mistyped-policy", Surface(), [], Unjudged.NOT_MAPPED),
        ("capability/resource", Surface(), [], Unjudged.NOT_MAPPED),
        (
            "capability/resource",
            declaring(Surface(), lists_capabilities=False),
            [],
            Unjudged.LACKS,
        ),
        ("readonly/unmapped", Surface(), [], Unjudged.NOT_NEEDED),
    ],
)
def test_what_the_adapter_is_silent_on_is_not_what_the_port_lacks(scenario, surface, takes, gap):
    run = release(1, scenario, "c", "unsupported", surface)
    listing = {"tool": {"inputSchema": {"properties": {name: {} for name in takes}}}}
    tools = coverage_of(listing, surface, "3.6a", []).tools
    assert gap_of(run.subjects[0], run.cells[-1], tools) is gap
