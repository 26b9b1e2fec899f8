"""The figures on the page, worked out again from run.json with none of the page's code.

Where a test compares all the numbers of an element, a figure that is added there fails it.
"""

import json
import re
import shutil
from collections import Counter
from itertools import combinations

import pytest
from page_reading import go, row_of, words_of
from varied_ports import CATALOG, SEMICOLON

from harness.support.files import read_toml
from harness.support.paths import PORTS

JUDGED = ("pass", "warn", "fail", "known")
WORST_FIRST = ("fail", "error", "warn", "known", "blocked", "pass", "unsupported")
SET_APART = ("refusals", "limits", "choices")
CELL_WORDS = {
    "fail": "failed",
    "error": "had no verdict",
    "warn": "gave a warning",
    "known": "showed a known fault",
    "blocked": "stopped at an earlier step",
    "pass": "passed",
    "refusals": "had an allowed refusal",
    "limits": "met a declared limit",
    "choices": "met a declared choice",
    "unsupported": "needed what the port lacks",
}


class Port:
    """What run.json holds of one port, which has one version and ran on one tmux."""

    def __init__(self, run, subject):
        self.name = subject["port"]
        self.is_whole = subject["id"] in run["whole"]
        self.is_untriaged = subject.get("untriaged", False)
        self.lacks = subject.get("surface", {}).get("gaps", {})
        self.cells = self._own(run["cells"])
        self.results = self._own(run["results"])
        self.faults = self._own(run["faults"])
        self.fixed = self._own(run["fixed"])
        self.progress = self._own(run["progress"])
        self.needs_newer_tmux = subject.get("surface", {}).get("minimum_tmux") == "99"
        self.tools = run["coverage"].get(subject["id"], {"tools": {}})["tools"]
        self.outcomes = {}  # the worst of each scenario
        for cell in sorted(self.cells, key=lambda cell: WORST_FIRST.index(cell["outcome"])):
            self.outcomes.setdefault(cell["scenario"], cell["outcome"])
        self.judged = self.scenarios(*JUDGED)
        self.unjudged = self.outcomes.keys() - self.judged

    def _own(self, items):
        return [each for each in items if each["port"] == self.name]

    def scenarios(self, *outcomes):
        return {name for name, outcome in self.outcomes.items() if outcome in outcomes}

    def gaps(self):
        """Give the number of scenarios for each reason why there is no verdict, if it has any."""
        unsupported = self.scenarios("unsupported")
        refused = {cell["scenario"] for cell in self.cells if word_of(cell) in SET_APART}
        why_not_played = "This tmux is too old" if self.needs_newer_tmux else "The port lacks it"
        counts = {
            why_not_played: len(unsupported - refused),
            "Refused or declared": len(unsupported & refused),
            "No verdict": len(self.scenarios("error", "blocked")),
        }
        return {reason: number for reason, number in counts.items() if number}

    def faults_that(self, *outcomes):
        return [fault for fault in self.faults if fault["outcome"] in outcomes]

    def scenarios_of(self, fault):
        return {cell["scenario"] for cell in self.cells if cell["id"] in fault["cells"]}

    def tool_counts(self):
        return [sum(tool["status"] == "judged" for tool in self.tools.values()), len(self.tools)]

    def argument_counts(self):
        reaches = Counter()
        for tool in self.tools.values():
            reaches.update([*tool["arguments"].values(), *tool.get("keys", {}).values()])
        return [reaches["judged"], reaches.total()]

    def calls(self):
        """Give the scenarios' own calls. A look-up of the harness's has the number 0."""
        calls = set()
        for result in self.results:
            for call in result.get("calls", []):
                if call["case"]["call"] and not call.get("blocked"):
                    calls.add((result["scenario"], call["operation"], call["case"]["call"]))
        return calls

    def findings_of(self, fault):
        """Give each with its result."""
        findings = []
        for result in self.results:
            for finding in result.get("findings", []):
                if finding.get("fault") == fault["name"]:
                    findings.append((result, finding))
        return findings


def read_run(folder):
    return json.loads((folder / "run.json").read_text())


def ports_of(run):
    return {subject["port"]: Port(run, subject) for subject in run["subjects"]}


def numbers_in(text):
    text = re.sub(r"--tmux \S+", "", text)  # a version in a piece of advice is no figure
    return [int(each.replace(",", "")) for each in re.findall(r"\d+(?:,\d{3})*", text)]


def numbers_of(element):
    """Give the numbers of all that match, in order."""
    return numbers_in(" ".join(element.all_text_contents()))


def unless_zero(*numbers):
    return [number for number in numbers if number]


def word_of(cell):
    """Give its outcome; or if it was played and has no verdict, the count that says why."""
    if cell["outcome"] == "unsupported":
        for key in SET_APART:
            if cell.get(key):
                return key
    return cell["outcome"]


def is_in_part(cell):
    return cell["outcome"] == "pass" and bool(cell["gaps"] or cell.get("in_part"))


def cells_in_words(cells):
    counts = Counter(map(word_of, cells))
    in_part = sum(map(is_in_part, cells))
    parts = []
    for key, words in CELL_WORDS.items():
        if counts[key]:
            note = f" ({in_part} in part)" if key == "pass" and in_part else ""
            parts.append(f"{counts[key]} {words}{note}")
    noun = "cell" if len(cells) == 1 else "cells"
    return f"Of {len(cells)} {noun}, {', '.join(parts)}."


def set_some_cells_apart(run):
    """Edit in what the reference server never gives: it refuses nothing, and needs no new tmux."""
    edits = {
        ("fixed", SEMICOLON): {"outcome": "unsupported", "refusals": 3},
        ("fixed", CATALOG): {"gaps": 1},
        ("new", CATALOG): {"outcome": "unsupported", "limits": 2},
        ("untriaged", CATALOG): {"outcome": "unsupported", "choices": 4},
        ("known", CATALOG): {"in_part": True},
    }
    for cell in run["cells"]:
        cell |= edits.get((cell["port"], cell["scenario"]), {})
    (warned,) = (each for each in run["subjects"] if each["port"] == "warned")
    warned["surface"]["minimum_tmux"] = "99"
    progress = {"port": "known", "version": "1", "fault": "final-semicolon", "unrecorded": False}
    progress |= {"places": 7, "mended": 4, "not_run": 2}
    run["progress"].append(progress | {"still_in": [SEMICOLON], "changed_in": [], "needs_tmux": []})


def report_after(change, folder, conform, copy):
    """Give a copy of the run's folder, with the reports of the run after `change(run)`."""
    shutil.copytree(folder, copy)
    run = read_run(copy)
    change(run)
    (copy / "run.json").write_text(json.dumps(run))
    assert conform("report", copy).status == 0
    return copy


@pytest.fixture(scope="module")
def set_apart(nights, conform_once, tmp_path_factory):
    copy = tmp_path_factory.mktemp("set-apart") / "run"
    return report_after(set_some_cells_apart, nights[-1], conform_once, copy)


@pytest.fixture(params=["partial", "whole", "set apart"])
def folder(request, mixed, nights, set_apart):
    return {"partial": mixed.folder, "whole": nights[-1], "set apart": set_apart}[request.param]


@pytest.fixture
def run(folder):
    return read_run(folder)


@pytest.fixture
def ports(run):
    return ports_of(run).values()


@pytest.fixture
def page(folder, visit):
    return visit(folder / "index.html")


def test_the_first_screen(run, ports, page):
    triaged = Counter()
    untriaged = []
    for port in ports:
        if port.is_untriaged:
            untriaged.append(len(port.faults))
        else:
            triaged.update(fault["outcome"] for fault in port.faults)
    headline = re.sub(r"@1", "", page.locator("#overview").locator("h1").inner_text())
    counts = unless_zero(triaged["fail"], triaged["warn"], triaged["known"], len(run["fixed"]))
    assert numbers_in(headline) == counts + untriaged

    cells, checks, *calls = page.locator(".totals dd").all_inner_texts()
    assert cells == cells_in_words(run["cells"])
    totals = [sum(cell.get(key, 0) for cell in run["cells"]) for key in SET_APART]
    assert numbers_in(" ".join(calls)) == unless_zero(*totals)
    failed = {cell["id"] for cell in run["cells"] if cell["outcome"] in ("fail", "error")}
    passed = sum(result["outcome"] == "pass" for result in run["results"])
    known = {r["cell"] for r in run["results"] if r["outcome"] == "known"} - failed
    blocked = sum(r["outcome"] == "blocked" and r["cell"] in known for r in run["results"])
    assert numbers_in(checks) == [passed, *unless_zero(blocked)]
    footer = page.locator("footer").inner_text()
    assert footer.endswith(f"started {run['started']} · took {round(run['seconds'], 1)} s")

    for port in ports:
        row = row_of(page, port.name)
        if not port.judged:
            assert numbers_of(row.locator("td")) == []
            continue
        passed, no_verdict = len(port.scenarios("pass")), len(port.scenarios("error", "blocked"))
        share, bar = [len(port.judged)], []
        if port.is_whole:
            share = [passed, len(port.judged), *unless_zero(no_verdict)]
            faulty, known = len(port.scenarios("fail", "warn")), len(port.scenarios("known"))
            bar = unless_zero(passed, faulty, known, no_verdict, len(port.scenarios("unsupported")))
        faults = [len(port.faults_that("fail", "warn")), len(port.faults_that("known"))]
        expected = [*share, *port.tool_counts(), *faults, len(port.fixed)]
        assert numbers_of(row.locator("td")) == expected + unless_zero(len(port.lacks)), port.name
        widths = row.locator(".meter i").evaluate_all("all => all.map(i => +i.style.flexGrow)")
        assert widths == bar, port.name


def test_each_ports_page_and_its_faults(ports, page):
    for port in ports:
        view = go(page, f"p-{port.name}-1")
        lead = view.locator(".lead").first
        share = [len(port.scenarios("pass")), len(port.judged)] if port.judged else []
        tools = port.tool_counts() if port.tools else []
        cells = cells_in_words(port.cells)
        assert numbers_of(lead) == share + numbers_in(cells) + tools, port.name
        assert cells in words_of(lead)
        assert cells in words_of(page.locator(f"#s-{port.name}-1").locator(".lead"))

        errors = {result["clause"] for result in port.results if result["outcome"] == "error"}
        headings = {
            "Errors": len(errors),
            "New faults": len(port.faults_that("fail", "warn")),
            "Known faults": len(port.faults_that("known")),
            "Mended": len(port.fixed),
            "Scenarios with no verdict": len(port.unjudged),
            "Lacks": len(port.lacks),
        }
        for heading, number in headings.items():
            counts = view.locator(f"h2:has-text('{heading}') small")
            assert sum(numbers_of(counts)) == number, (port.name, heading)
        assert sum(numbers_of(view.locator("h2"))) == sum(headings.values())
        gaps = [
            text.partition(" scenario")[0] for text in view.locator(".gaps li").all_inner_texts()
        ]
        assert gaps == [f"{reason}: {number}" for reason, number in port.gaps().items()], port.name

        partly_mended = []
        for each in port.progress:
            if each["mended"] < each["places"]:
                partly_mended += [each["mended"], each["places"], *unless_zero(each["not_run"])]
        assert numbers_of(view.locator(".findings li:has(.partial)")) == partly_mended

        reasons = []
        for outcome in ("unsupported", "blocked", "pass"):
            given = {r.get("reason") for r in port.results if r["outcome"] == outcome}
            reasons.append(len(given - {None}))
        folded = view.locator("details:not(.gone) summary")
        assert numbers_of(folded) == unless_zero(*reasons), port.name

        assert view.locator(".worklist li[data-harm]").count() == len(port.faults)
        for fault in port.faults:
            reach = [len(port.scenarios_of(fault))]
            if len(fault["tools"]) > 1:
                reach.insert(0, len(fault["tools"]))
            row = view.locator(f".worklist small:has(.name:text-is('{fault['name']}'))")
            about = page.locator(f"#f-{port.name}-{fault['name']}").locator(".about")
            for line in (row, about):
                assert numbers_in(words_of(line).split(" · ")[1]) == reach, fault["name"]


def test_coverage(ports, page):
    for port in ports:
        in_brief = page.locator("#coverage").locator(
            f".coverages li:has(b:text-is('{port.name}')) .reached"
        )
        view = page.locator(f"#c-{port.name}-1")
        if not port.tools:
            assert numbers_of(in_brief) == numbers_of(view.locator(".lead")) == []
            continue
        counts = port.tool_counts() + port.argument_counts()
        assert numbers_of(in_brief) == counts + unless_zero(len(port.unjudged))
        fields = [reach for tool in port.tools.values() for reach in tool["fields"].values()]
        assert numbers_of(view.locator(".lead")) == [*counts, fields.count("judged"), len(fields)]
        assert sum(numbers_of(view.locator(".gaps"))) == len(port.unjudged)
        marks = ("span.judged", "span.reach", "code.judged", "code.reach")
        assert [view.locator(f".tool-list {mark}").count() for mark in marks] == counts


def test_the_matrix_and_the_count_of_what_was_compared(run, ports, page):
    scenarios = {cell["scenario"] for cell in run["cells"]}
    compared = disputed = 0
    for name in scenarios:
        passes = [port.outcomes[name] == "pass" for port in ports if name in port.judged]
        compared += len(passes) > 1
        disputed += len(set(passes)) > 1
    assert numbers_of(page.locator(".if-disagree")) == [compared, len(scenarios), disputed]
    assert numbers_of(page.locator("#shared").locator(".lead")) == [compared]

    columns = page.locator("#matrix").locator(".areas thead a").all_text_contents()
    areas = sorted({name.partition("/")[0] for name in scenarios})
    for area, row in zip(areas, page.locator(".areas").locator("tbody tr").all(), strict=True):
        scores = dict(zip(columns, row.locator("td").all_text_contents(), strict=True))
        for port in ports:
            judged = {name for name in port.judged if name.startswith(f"{area}/")}
            expected = [len(judged & port.scenarios("pass")), len(judged)] if judged else []
            assert numbers_in(scores[port.name]) == expected, (area, port.name)

    marked = page.locator("#matrix").locator(".scenarios .partial")
    assert marked.count() == sum(map(is_in_part, run["cells"]))


def test_each_comparison(ports, page):
    live = sorted((port for port in ports if port.tools), key=lambda port: port.name)
    assert page.locator("#compare").locator("p a").count() == len(list(combinations(live, 2)))
    for one, other in combinations(live, 2):
        view = page.locator(f"#v-{one.name}-and-{other.name}")
        both = one.tools.keys() & other.tools.keys()
        alike = sum(one.tools[name]["signature"] == other.tools[name]["signature"] for name in both)
        compared, calls = one.judged & other.judged, one.calls() & other.calls()
        expected = [len(both), alike, len(compared), len(calls)]
        assert numbers_of(view.locator(".lead")) == expected, (one.name, other.name)

        left_out = len(one.unjudged | other.unjudged)
        heading = view.locator("h2:has-text('Not compared')")
        assert numbers_of(heading) == unless_zero(left_out)
        assert sum(numbers_of(view.locator("h2:has-text('Not compared') + ul"))) == left_out


def test_what_a_filter_a_search_and_a_fault_count(mixed, visit):
    page, ports = visit(mixed.folder / "index.html"), ports_of(mixed.run)
    faults = ports["hostile"].faults
    view = go(page, "p-hostile-1")
    view.locator("select[name=harm]").select_option("protocol")
    of_the_protocol = sum(fault["harm"] == "protocol" for fault in faults)
    assert numbers_of(view.locator("output")) == [of_the_protocol, len(faults)]

    view = go(page, "search")
    view.get_by_role("searchbox").fill("tool sound")
    assert numbers_of(view.locator("output")) == [len(ports["sound"].tools)]

    for fault in faults:
        # Findings that differ only in their words, tmux or revision are one example.
        examples = set()
        for result, finding in ports["hostile"].findings_of(fault):
            key = [finding.get(name) for name in ("kind", "operation", "aspect", "case")]
            examples.add(json.dumps([result["scenario"], result["clause"], key]))
        view = page.locator(f"#f-hostile-{fault['name']}")
        others = numbers_of(view.locator("h2:has-text('Other examples')"))
        assert others == unless_zero(len(examples) - 1), fault["name"]
        is_told = f"The simplest of {len(examples)} examples" in words_of(view.locator(".lead"))
        assert is_told == (len(examples) > 1)

    (lie,) = ports["liar"].faults
    alone = page.locator("#v-liar-and-sound").locator("h2:text-is('Faults of liar alone') + ul")
    assert f"({len(ports['liar'].findings_of(lie))} place)" in words_of(alone)


def test_the_ranking(nights, conform, visit, tmp_path):
    chosen = ("known", "fixed", "untriaged")
    options = [f"--port={name}" for name in chosen]
    assert conform("report", nights[-1], *options, "--out", tmp_path / "three").status == 0
    page = visit(tmp_path / "three/index.html")
    ports = ports_of(read_run(nights[-1]))
    ranked = [ports[name] for name in page.locator(".board b").all_inner_texts()]
    assert ranked == sorted((ports[name] for name in chosen), key=lambda port: len(port.faults))

    common = set.intersection(*(port.judged for port in ranked))
    scores, coverage = [], []
    for port in ranked:
        harms = Counter(f["harm"] for f in port.faults if port.scenarios_of(f) & common)
        scores += [len(port.scenarios("pass") & common), harms.total(), *harms.values()]
        coverage += port.tool_counts() + port.argument_counts()
    best, why, how_sure = page.locator(".answers dd").all_inner_texts()
    assert numbers_in(best) == [len(chosen)]
    assert numbers_in(why) == [len(common), *scores]
    assert numbers_in(how_sure) == coverage


def test_the_table_of_traps(nights, visit):
    page, ports = visit(nights[-1] / "index.html"), ports_of(read_run(nights[-1]))
    having, checks = {}, {}  # by a row's id: the ports with its fault, and where it showed
    for port in ports.values():
        for fault in port.faults:
            clause = fault["example"]["clause"]
            row = "shared--" + fault.get("trap", clause).replace(".", "_")
            having.setdefault(row, set()).add(port.name)
            checks.setdefault(row, set()).update((s, clause) for s in port.scenarios_of(fault))

    columns = page.locator("#shared").locator(".traps thead a").all_text_contents()
    rows = (
        page.locator("#shared")
        .locator(".traps tbody tr")
        .evaluate_all(
            "all => all.map(row => [row.id, [...row.cells].slice(1).map(cell => cell.textContent)])"
        )
    )
    most_ports_first = sorted(having, key=lambda row: -len(having[row]))
    assert [row for row, _ in rows[: len(having)]] == most_ports_first
    for name, port in ports.items():
        passed = {(r["scenario"], r["clause"]) for r in port.results if r["outcome"] == "pass"}
        for row, states in rows:
            expected = "not tried"
            if name in having.get(row, ()):
                expected = "has it"
            elif passed & checks.get(row, set()):
                expected = "free"
            assert states[columns.index(name)].strip() == expected, (row, name)


def test_the_departures_from_the_catalog(nights, conform, visit, tmp_path):
    sharing = ("fixed", "known", "new", "warned")

    def share_the_catalog(run):
        catalog = read_toml(PORTS / "catalog.toml")["operations"]
        operations = {name: {"calls": [{"tool": each["tool"]}]} for name, each in catalog.items()}
        for subject in run["subjects"]:
            if subject["port"] in sharing:
                subject["surface"]["operations"] = operations
        del run["coverage"]["new@1/tmux-3.6a"]["tools"]["kill"]
        run["coverage"]["known@1/tmux-3.6a"]["tools"]["capture"]["arguments"].pop("history")

    folder = report_after(share_the_catalog, nights[-1], conform, tmp_path / "catalog")
    view, ports = visit(folder / "index.html").locator("#compare"), ports_of(read_run(folder))
    assert view.locator("h2").count() == len(sharing)
    for name in sharing:
        tools = ports[name].tools
        others = [ports[other].tools for other in sharing if other != name]
        listed_by = Counter(tool for other in others for tool in other)
        expected = []
        for tool in listed_by.keys() - tools.keys():
            if listed_by[tool] > len(others) / 2:
                expected.append(f"It lacks {tool}.")
        for tool in tools.keys() - listed_by.keys():
            expected.append(f"Only it has {tool}.")
        for argument in others[-1]["capture"]["arguments"]:
            taken_by = sum(argument in other["capture"]["arguments"] for other in others)
            if taken_by > len(others) / 2 and argument not in tools["capture"]["arguments"]:
                expected.append(f"capture: most others take {argument}")
        lines = view.locator(f"h2:text-is('{name} 1, from its listing') + ul li")
        assert lines.all_text_contents() == (expected or ["No departure shows."]), name


def test_history(nights, visit):
    page, runs = visit(nights[-1] / "index.html"), [read_run(folder) for folder in nights]
    days = [run["started"][:10] for run in runs]
    lead = words_of(page.locator("#history").locator(".lead"))
    assert lead.startswith(f"{len(runs)} runs, from {days[0]} to {days[-1]}.")
    each_night = [ports_of(run) for run in runs]
    for name, tonight in each_night[-1].items():
        entry = page.locator("#history").locator(f".trends > li:has(b:text-is('{name}'))")
        if not tonight.tools:
            assert numbers_of(entry) == []
            continue
        past = [ports[name] for ports in each_night]
        first_whole = [port.is_whole for port in past].index(True)
        faults = [len(port.faults) for port in past]
        tools = [port.tool_counts()[0] for port in past]
        plots = [(faults, max(*faults, 1)), (tools, len(tonight.tools))]
        for (values, top), plot in zip(plots, entry.locator(".plot").all(), strict=True):
            caption = numbers_of(plot.locator("figcaption"))
            assert caption == [values[first_whole], values[-1], 0, top]
            dots = [text.split(", in a")[0] for text in plot.locator("title").all_text_contents()]
            assert dots == [f"{day}, 1: {value}" for day, value in zip(days, values, strict=True)]
            assert plot.locator("small span").all_text_contents() == [days[0], days[-1]]
        on_its_page = page.locator(f"#p-{name}-1").locator(".plots")
        assert words_of(on_its_page) == words_of(entry.locator(".plots"))

        gone = set()
        for port in past:
            gone.update(fault["name"] for fault in port.faults)
        gone -= {fault["name"] for fault in tonight.faults}
        assert numbers_of(entry.locator(".gone summary")) == unless_zero(len(gone)), name
