"""Every tool, through the official client, in both eras and as each kind of client."""

import functools
import json

import anyio
import pytest

from harness.support.background import in_background

pytestmark = pytest.mark.long

MATRIX, REPLAY, DIAGRAM = (f"ui://conform/{view}" for view in ("matrix", "replay", "diagram"))
SERVER = "python3 ./server"
# Each call, and the view that a host gets with it.
CALLS = {
    "no matrix": ("show_matrix", {}, None),
    "no replay": ("show_replay", {}, None),
    "ports": ("list_ports", {}, None),
    "run": ("run_conformance", {"ports": ["liar"], "scenarios": ["example/checks"]}, MATRIX),
    "matrix": ("show_matrix", {}, MATRIX),
    "replay": ("show_replay", {}, REPLAY),
    "finding": ("explain_finding", {}, None),
    "preview": ("preview_adapter", {"adapter": "small", "server": SERVER}, REPLAY),
    "generate": ("generate_adapter", {"server": SERVER, "out": "new", "previous": "small"}, REPLAY),
    "pikchr": ("preview_pikchr", {"source": 'box "<script>" "drawn words" fit'}, DIAGRAM),
    "scenarios": ("list_scenarios", {"pattern": "example"}, None),
    "coverage": ("show_coverage", {}, None),
}
# These have files of their own, since what they answer does not depend on the client.
ELSEWHERE = {"compare_runs", "explore_port", "generate_pikchr"}
WITHOUT_A_TABLE = {"finding", "scenarios", "coverage"}
SESSIONS = [(m, k) for m in ("legacy", "2026-07-28") for k in ("plain", "host", "other-type")]


class Session:
    def __init__(self, folder, kind):
        self.folder, self.kind = folder, kind
        self.results, self.progress, self.pages = {}, [], []

    async def hear(self, progress, total, message):
        self.progress.append((progress, total, message))

    async def drive(self, client):
        async with client:
            self.tools = {tool.name for tool in (await client.list_tools()).tools}
            await self.read_pages(client)
            for name, (tool, arguments, _) in CALLS.items():
                hear = self.hear if name == "run" else None
                self.results[name] = await client.call_tool(tool, arguments, progress_callback=hear)
            await self.read_pages(client)
        return self

    async def read_pages(self, client):
        read = [await client.read_resource(address) for address in (MATRIX, REPLAY, DIAGRAM)]
        self.pages.append([each.contents[0].text for each in read])

    def facts(self, name):
        return self.results[name].structured_content


@pytest.fixture(scope="module")
def sessions(bwrap, workplace, connect):
    @functools.cache
    def play(mode, kind):
        folder = workplace()
        client = connect(folder, kind=kind, mode=mode)
        # In a thread, since the browser may have an event loop running in this one.
        return in_background(lambda: anyio.run(Session(folder, kind).drive, client)).result()

    return play


@pytest.fixture(params=SESSIONS, ids="-".join)
def session(request, sessions):
    return sessions(*request.param)


def test_only_a_host_gets_a_drawing_and_only_when_there_is_one(session):
    assert session.tools == {tool for tool, _, _ in CALLS.values()} | ELSEWHERE
    for name, (_, _, view) in CALLS.items():
        result = session.results[name]
        assert not result.is_error, result.content
        views = [block.resource for block in result.content if block.type == "resource"]
        if view and session.kind == "host":
            assert [(each.uri, each.mime_type) for each in views] == [
                (view, "text/html;profile=mcp-app")
            ]
            assert "<svg" in views[0].text
            assert result.content[0].text
        else:
            assert not views
            assert ("\n| --- |" in result.content[0].text) == (name not in WITHOUT_A_TABLE)
        assert any(block.type == "image" for block in result.content) == (view == DIAGRAM)
        assert json.loads(result.content[-1].text) == result.structured_content
        assert sum(len(block.text) for block in result.content if block.type == "text") < 20_000


def test_a_run_is_shown_and_explained(session):
    assert session.facts("no matrix")["verdict"] == "no run"
    assert len(session.facts("ports")["ports"]) == 10
    run = session.facts("run")
    assert run == session.facts("matrix")
    assert run["verdict"] == "failed"
    assert (session.folder / run["run"] / "index.html").is_file()
    assert {finding["clause"] for finding in run["findings"]} == {"run.status"}
    assert session.facts("finding")["finding"] == run["findings"][0]
    assert "example/checks" in session.facts("finding")["rerun"]
    assert any("pytest -q" in step["call"] for step in session.facts("replay")["steps"])


def test_progress_rises_to_the_total(session):
    values = [progress for progress, _, _ in session.progress]
    assert values == sorted(set(values))
    assert session.progress[-1] == (1, 1, "1 of 1 cells done")


def test_adapters_are_previewed_and_written(session):
    assert session.facts("preview")["status"] == "clean"
    assert session.facts("generate")["status"] == "clean"
    assert sorted(session.facts("generate")["mapped"]) == ["capture", "list_panes"]
    assert (session.folder / "new/port.toml").is_file()


def test_the_views_begin_empty_and_then_hold_the_last_drawing(session):
    before, after = session.pages
    assert all("Nothing is drawn yet" in page and "<svg" not in page for page in before)
    assert all("<svg" in page for page in after)
    assert not any("<script" in page for page in before + after)


# What a host applies to a view that declares no policy of its own.
DEFAULT_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; media-src 'self' data:; connect-src 'none'"
)


def test_the_views_render_under_the_default_content_policy(sessions, browser):
    before, after = sessions("legacy", "host").pages
    words = [*["Nothing is drawn"] * 3, "example", "checks finished", "drawn words"]
    for html, expected in zip(before + after, words, strict=True):
        page, complaints, asked = browser.new_page(), [], []
        page.on("console", complaints.append)
        page.on("request", asked.append)
        headers = {"content-type": "text/html", "content-security-policy": DEFAULT_POLICY}
        page.route("**/*", lambda route, _, h=html, s=headers: route.fulfill(body=h, headers=s))
        page.goto("http://view.test/")
        assert page.get_by_text(expected).first.is_visible()
        assert (complaints, len(asked)) == ([], 1)
        page.close()
