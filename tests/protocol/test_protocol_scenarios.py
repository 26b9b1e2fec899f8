"""The protocol and Apps scenarios, played on the reference server and on altered copies of it."""

import pytest

from harness.contract.clauses import clauses
from harness.model.recording import MODERN_REVISION, REVISIONS
from harness.model.wire import Conversation
from harness.support import limits

pytestmark = pytest.mark.long

OURS = {name: each for name, each in clauses().items() if name.startswith(("mcp.", "apps."))}
APPS = ("--scenario", "apps/*", "--jobs", 1)


def altered(port, file, old, new):
    path = port / "server" / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return port


def outcomes(done, port):
    cells = (cell for cell in done.run["cells"] if cell["port"] == port)
    return {(cell["scenario"], cell["protocol"]): cell["outcome"] for cell in cells}


def summaries(done, port, *levels):
    return {
        (result["clause"], finding["summary"])
        for result in done.having(*levels)
        if result["port"] == port
        for finding in result.get("findings", [])
    }


@pytest.fixture(scope="module")
def reference(conform_once):
    return conform_once("run", "reference", "--scenario", "protocol/*", "--scenario", "apps/*")


def test_the_reference_server_passes_every_clause_that_has_a_check(reference):
    assert reference.status == 0
    assert {result["outcome"] for result in reference.run["results"]} == {"pass"}
    checked = {name for name, clause in OURS.items() if not clause.unchecked}
    assert reference.clauses("pass") & OURS.keys() == checked


@pytest.mark.parametrize("name", ["opening", "messages", "catalog", "calls"])
def test_a_scenario_runs_on_every_revision(reference, name):
    cells = outcomes(reference, "reference")
    assert {revision for id, revision in cells if id == f"protocol/{name}"} == set(REVISIONS)


def test_apps_connects_as_three_kinds_of_client(reference):
    servers = reference.recording("apps/clients").servers
    assert [log.client for log in servers] == ["apps", "plain", "other-apps"]
    assert all(Conversation(log).labelled("view-call")[0].succeeded for log in servers)


def test_the_official_client_picks_the_newest_revision(reference):
    step = reference.recording("protocol/official-client").steps[-1]
    assert step.observed["revision"] == MODERN_REVISION


def test_a_revision_that_is_not_offered_is_unsupported(conform, fixture_port):
    port = altered(fixture_port(), "methods.py", '"2024-11-05", "2025-03-26", ', "")
    altered(port, "methods.py", 'MODERN = "2026-07-28"', 'MODERN = "2099-01-01"')
    chosen = (f"--scenario=protocol/{name}" for name in ("opening", "batch", "catalog"))
    done = conform("run", port, *chosen, "--jobs", 1)
    assert done.status == 0
    offered = {"2025-06-18", "2025-11-25"}
    cells = outcomes(done, "fixture")
    assert len(cells) == 11
    for (_, revision), outcome in cells.items():
        assert outcome == ("pass" if revision in offered else "unsupported")
    assert {result["protocol"] for result in done.having("pass")} == offered


BEFORE_THE_HANDSHAKE = {
    "refuses-and-exits": "_send({'id': 1, 'error': {'code': -32600, 'message': '?'}}); sys.exit(1)",
    "exits": "sys.exit(1)",
    "ignores": "continue",
}


def older_server(fixture_port, name, action):
    """One that does `action` on any request of the modern kind."""
    loop = "        for line in sys.stdin.buffer:\n"
    guard = f"            if b'clientCapabilities' in line:\n                {action}\n"
    return altered(fixture_port(name=name, startup_seconds=10), "protocol.py", loop, loop + guard)


def test_however_an_older_server_takes_discovery_it_is_unsupported(conform, fixture_port):
    ports = [older_server(fixture_port, *each) for each in BEFORE_THE_HANDSHAKE.items()]
    broken = fixture_port("crashes-at-start", name="broken")
    cell = ("--scenario", "protocol/messages", "--protocol", MODERN_REVISION)
    done = conform("run", *ports, broken, *cell, "--jobs", 1)
    expected = dict.fromkeys(BEFORE_THE_HANDSHAKE, "unsupported") | {"broken": "fail"}
    assert {each["port"]: each["outcome"] for each in done.run["cells"]} == expected
    summary = "no reply to server/discover: the server exited with status 1"
    assert summaries(done, "broken", "fail") == {("server.answers", summary)}


def test_a_server_that_dies_of_garbage_gets_one_warning(conform, fixture_port):
    port = altered(fixture_port(), "protocol.py", "(ValueError, RecursionError)", "RecursionError")
    done = conform("run", port, "--scenario", "protocol/messages", "--protocol", "2025-11-25")
    warning = ("mcp.garbage-survived", "the server stopped answering after a line that is not JSON")
    assert summaries(done, "fixture", "fail", "warn") == {warning}


def test_a_summary_names_the_wrong_code_and_the_right_one(conform, fixture_port):
    port = altered(fixture_port(), "methods.py", "missing = INVALID_PARAMS", "missing = -32002")
    done = conform("run", port, "--scenario", "protocol/catalog", "--protocol", MODERN_REVISION)
    assert done.status == 1
    expected = ("mcp.missing-resource", "an unknown resource got error -32002, not error -32602")
    assert expected in summaries(done, "fixture", "fail")


@pytest.mark.parametrize(
    ("items", "scenario", "method"),
    [
        ("tools", "protocol/messages", "tools/list"),
        ("tools", "protocol/official-client", "tools/list"),
        ("prompts", "protocol/catalog", "prompts/list"),
    ],
)
def test_a_list_that_never_ends_is_refused_at_the_limit(
    conform, fixture_port, items, scenario, method
):
    port = fixture_port("lists-for-ever", env={"REFERENCE_LIST": items})
    done = conform("run", port, "--scenario", scenario, "--protocol", "2025-11-25")
    assert done.status == 1
    summary = f"the server sent more than {limits.PAGES} pages of {method}"
    assert summaries(done, "fixture", "fail", "warn") == {("server.bounded", summary)}
    exchanges = Conversation(done.recording(scenario).servers[0]).exchanges
    assert [each.method for each in exchanges].count(method) == limits.PAGES
    assert exchanges[-1].method == method, "nothing more is asked, so no deadline is waited for"


@pytest.fixture(scope="module")
def views(conform_once, fixture_port):
    viewless = altered(fixture_port(name="viewless"), "methods.py", "if hosts and", "if 0 and")
    still = altered(fixture_port(name="still"), "features.py", "<script>", "<!--")
    altered(still, "features.py", "</script>", "-->")
    on_capture = altered(fixture_port(name="on-capture"), "methods.py", '"overview"', '"capture"')
    revisions = ("--protocol", "2025-11-25", "--protocol", MODERN_REVISION)
    return conform_once("run", viewless, still, on_capture, *APPS, *revisions)


def apps_results(done, port):
    mine = (each for each in done.run["results"] if each["port"] == port)
    return {(r["clause"], r["outcome"]) for r in mine if r["clause"].startswith("apps.")}


def test_a_server_with_no_view_is_unsupported(views):
    assert set(outcomes(views, "viewless").values()) == {"unsupported"}
    assert not apps_results(views, "viewless")


def test_a_page_with_no_script_is_not_held_to_the_handshake(views):
    assert set(outcomes(views, "still").values()) == {"pass"}
    lacking = apps_results(views, "on-capture") - apps_results(views, "still")
    assert lacking == {("apps.handshake", "pass")}


def test_a_tool_with_a_view_is_given_the_pane_that_it_needs(views):
    results = apps_results(views, "on-capture")
    assert {("apps.content", "pass"), ("apps.text-fallback", "pass")} <= results
