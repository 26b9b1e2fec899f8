"""index.html, in a real browser."""

import json
import re
from pathlib import Path

import pytest
from page_reading import PHONE, every_view, go, row_of, shown
from run_json import as_run, name_faults_again

from harness.report.drawing import matrix_svg, replay_svg
from harness.report.faults import faults_by_word
from harness.report.page.outline import Outline

pytestmark = pytest.mark.browser

# For every drawing that is shown: each label that is too small, outside it, or over another.
MEASURE = """() => {
  const faults = [];
  let labels = 0;
  for (const svg of document.querySelectorAll("svg")) {
    const frame = svg.getBoundingClientRect();
    if (!frame.width) continue;
    for (const rect of svg.querySelectorAll("rect"))
      if (Math.abs(rect.getBBox().width - rect.getAttribute("width")) > 0.1)
        faults.push(`resized by the page's style: ${rect.outerHTML}`);
    const texts = [...svg.querySelectorAll("text")].map((t) => [t, t.getBoundingClientRect()]);
    const panes = [...svg.querySelectorAll(".pane")].map((pane) => pane.getBoundingClientRect());
    const over = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5
      && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.5;
    const within = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1
      && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
    texts.forEach(([text, box], index) => {
      labels += 1;
      const size = parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
      if (size < 12) faults.push(`small: ${text.textContent}`);
      if (!within(box, frame)) faults.push(`outside: ${text.textContent}`);
      if (panes.some((pane) => over(box, pane) && !within(box, pane)))
        faults.push(`across a border: ${text.textContent}`);
      for (const [other, there] of texts.slice(0, index))
        if (over(box, there)) faults.push(`${text.textContent} over ${other.textContent}`);
    });
  }
  return { labels, faults };
}"""


def test_from_the_first_screen_to_the_port_its_finding_and_its_replay(mixed, visit):
    page = visit(mixed.folder / "index.html", permissions=["clipboard-read", "clipboard-write"])
    assert shown(page, "#overview").locator("h1").inner_text().startswith("Failed:")
    assert row_of(page, "sound").locator(".o").count() == 0
    row_of(page, "liar").locator(".o.fail").click()

    port = shown(page, "[id^=p-liar]")
    subject = next(each for each in mixed.run["subjects"] if each["port"] == "liar")
    for fact in ("version", "toolchain", "tmux", "isolation"):
        assert subject[fact] in port.locator(".facts").inner_text()
    port.locator(".findings .title").click()

    finding = shown(page, ".finding")
    assert mixed.run["clauses"]["capture.text"]["text"] in finding.inner_text()
    assert finding.locator("blockquote a").get_attribute("href").startswith("https://")
    kinds = ("expected", "actual", "request", "reply", "state")
    expected, actual, request, reply, state = (finding.locator(f".{kind}") for kind in kinds)
    assert expected.locator("mark").all_inner_texts() == ["finished"]
    assert actual.locator("mark").all_inner_texts() == ["failed"]
    assert '"name": "capture"' in request.inner_text()
    assert "checks failed" in reply.locator("mark").first.inner_text()
    assert "checks finished" in state.locator("mark").inner_text()
    assert len({each.bounding_box()["y"] for each in (request, reply, state)}) == 1
    finding.locator(".bug-report button").click()
    finding.get_by_text("Copied").wait_for()
    assert "(Rule `capture.text`" in page.evaluate("navigator.clipboard.readText()")
    finding.locator(".replay-link").click()

    step = shown(page, ".replay").locator(".here")
    assert "checks failed" in step.locator(".answer").inner_text()
    drawn = step.locator("svg text").all_text_contents()
    assert {"[docs]", "0:cat", "%0 cat", "2026-01-01 checks finished"} <= set(drawn)
    page.go_back()
    shown(page, ".finding")


def test_the_same_walk_by_keyboard(mixed, visit):
    page = visit(mixed.folder / "index.html")
    for link, view in (
        (".board th a[href^='#p-liar']", "[id^=p-liar]"),
        (".findings .title", ".finding"),
        (".replay-link", ".replay"),
    ):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{link}:focus").count():
                break
        page.keyboard.press("Enter")
        shown(page, view)


def test_without_javascript_all_can_be_read_and_filtered(mixed, visit):
    page = visit(mixed.folder / "index.html", java_script_enabled=False)
    assert page.locator(".finding:visible").count() >= len(faults_by_word(as_run(mixed.run)))
    assert page.locator("#parity").is_visible()
    page.get_by_label("Failing only").check()
    assert page.locator(".scenarios th[scope=row]:visible").count() == 3
    page.get_by_label("Where ports disagree").check()
    assert page.locator(".scenarios th[scope=row]:visible").count() == 2
    assert page.locator(".replay:visible").count() == 0
    page.locator(".replay-link").first.click()
    assert "%0 cat" in page.locator(".replay:visible svg text").all_text_contents()


def test_the_filters(edited, conform, visit):
    folder = edited("sound", "liar", "absent")
    assert conform("report", folder).status == 0
    page = visit(folder / "index.html", "#matrix")
    scenarios = shown(page, "#matrix").locator(".scenarios th[scope=row]:visible")
    assert scenarios.all_inner_texts() == ["example/borrowed", "install", "own/crowd"]
    page.get_by_label("Failing only").check()
    assert scenarios.all_inner_texts() == ["example/borrowed", "install"]
    page.get_by_label("Failing only").uncheck()
    page.get_by_label("Where ports disagree").check()  # a port that did not run has no opinion
    assert scenarios.all_inner_texts() == ["example/borrowed"]
    areas = page.locator(".areas th[scope=row]:visible").all_text_contents()
    assert areas == ["example the worked examples"]


def test_a_ports_faults_are_filtered_and_each_example_has_its_own_view(mixed, visit):
    page = visit(mixed.folder / "index.html")
    row_of(page, "hostile").locator("th a").click()
    port = shown(page, "[id^=p-hostile]")
    rows = port.locator(".worklist li[data-harm]:visible")
    harms = [row.get_attribute("data-harm") for row in rows.all()]
    assert harms[0] == "misleads" and harms[-1] == "protocol"
    port.locator("select[name=harm]").select_option("protocol")
    assert rows.count() == harms.count("protocol")

    outline = Outline(as_run(mixed.run))
    fault = max(outline.faults.values(), key=lambda each: len(outline.examples_with_views(each)))
    examples = outline.examples_with_views(fault)
    assert len(examples) > 1
    for example in examples:
        view = go(page, outline.example_id(fault, example))
        assert f"Scenario: `{example.scenario}`" in view.text_content()


def test_a_search_and_a_filter_have_an_address_and_lead_to_a_row(mixed, visit):
    page = visit(mixed.folder / "index.html", "#search")
    shown(page, "#search").get_by_role("searchbox").fill("own/crow")
    page.reload()
    (hit,) = shown(page, "#search").locator(".hits li:visible a").all()
    hit.click()
    assert shown(page, "#matrix").locator("tr.here th").inner_text() == "own/crowd"
    assert page.locator("nav [aria-current]").inner_text() == "Matrix"
    page.get_by_label("Failing only").check()
    page.reload()
    assert shown(page, "#matrix").get_by_label("Failing only").is_checked()


def test_the_first_screen_says_which_ports_made_the_run_red_and_two_are_compared(mixed, visit):
    page = visit(mixed.folder / "index.html")
    assert sorted(page.locator(".red a").all_inner_texts()) == ["hostile 1", "liar 1"]
    go(page, "compare").get_by_text("liar 1 and sound 1").click()
    assert "Faults of liar alone" in shown(page, "#v-liar-and-sound").inner_text()


def test_a_port_that_did_not_run_is_marked_and_its_error_is_told_once(mixed, visit):
    page = visit(mixed.folder / "index.html")
    row = row_of(page, "absent")
    assert "Did not run" in row.inner_text()
    assert row.locator(".n").all_inner_texts() == ["–"] * 3
    row.locator("th a").click()
    port = shown(page, "[id^=p-absent]")
    assert port.locator(".o.pass").count() == 0
    assert "New faults" not in port.inner_text()
    (finding,) = port.locator(".findings li").all_inner_texts()
    assert "other cell" not in finding


def test_links_are_stable_and_all_lead_somewhere(mixed, edited, conform, visit):
    def excuse(run):
        for each in (*run["results"], *run["cells"]):
            each["outcome"] = each["outcome"].replace("fail", "known")
            for finding in each.get("findings", []):
                finding |= {"known": True, "link": "javascript:owned=1"}
                finding["reason"] = "It is <b>tracked</b>."
        name_faults_again(run)

    folder = edited("liar", change=excuse)
    conform("report", folder)
    (name,) = (name for name in Outline(as_run(mixed.run)).faults if name.startswith("f-liar-"))
    page = visit(folder / "index.html", f"#{name}")
    assert "It is <b>tracked</b>." in shown(page, ".finding").inner_text()
    assert page.locator("[href^=javascript]").count() == 0
    page = visit(mixed.folder / "index.html", "#f-0000000000")
    shown(page, "#absent")
    targets = page.eval_on_selector_all("a[href^='#']", "all => all.map(a => a.hash.slice(1))")
    ids = page.eval_on_selector_all("[id]", "all => all.map(each => each.id)")
    assert set(targets) <= set(ids)
    assert len(ids) == len(set(ids))


def test_parity_sets_the_ports_side_by_side(mixed, visit):
    page = visit(mixed.folder / "index.html", "#parity--split")
    rows = shown(page, "#parity").get_by_role("table", name="split", exact=True).locator("tbody tr")
    sound, *_, absent = (" ".join(text.split()) for text in rows.all_inner_texts())
    for words in ("sound split", "direction: {direction}", "pane ← $.pane", "default_split: below"):
        assert words in sound
    assert absent == "absent did not run"


@pytest.mark.parametrize("options", [{}, PHONE], ids=["desktop", "phone"])
def test_labels_never_overlap_or_shrink_and_no_view_scrolls_sideways(mixed, visit, options):
    page = visit(mixed.folder / "index.html", **options)
    labels = 0
    for _ in every_view(page):
        measured = page.evaluate(MEASURE)
        assert measured["faults"] == []
        labels += measured["labels"]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert labels > 300


def test_the_measure_sees_an_overlap(mixed, visit, tmp_path):
    drawing = replay_svg(mixed.recording("own/crowd"))
    (tmp_path / "big.svg").write_text(drawing.replace("font:12px", "font:20px"))
    assert visit(tmp_path / "big.svg").evaluate(MEASURE)["faults"]


def test_drawings_that_stand_alone(mixed, visit, tmp_path):
    (tmp_path / "matrix.svg").write_text(matrix_svg(as_run(mixed.run)))
    (tmp_path / "replay.svg").write_text(replay_svg(mixed.recording("own/crowd")))
    for path in (*tmp_path.glob("*.svg"), mixed.folder / "badges/liar.svg"):
        measured = visit(path).evaluate(MEASURE)
        assert measured["labels"] > 1
        assert measured["faults"] == []


def test_panes_are_drawn_at_their_real_geometry(mixed, visit, tmp_path):
    recording = mixed.recording("own/crowd")
    recording.steps = recording.steps[-1:]
    (tmp_path / "last.svg").write_text(replay_svg(recording))
    page = visit(tmp_path / "last.svg")
    rows = [row for row in recording.states[-1].rows if row.window_active]
    drawn = page.eval_on_selector_all(
        ".pane", "all => all.map(e => [e.getBBox().x, e.getBBox().y])"
    )
    assert len(rows) == 8
    for row, (x, y) in zip(rows, drawn, strict=False):
        assert (x / 596 * 81, y / 176 * 25) == pytest.approx((row.left, row.top), abs=0.3)


def test_hostile_text_is_inert(mixed, visit):
    # With the page's own policy switched off, so that escaping alone is on trial.
    page = visit(mixed.folder / "index.html", bypass_csp=True)
    text = "".join(view.text_content() for view in every_view(page))
    assert page.evaluate("window.owned") is None
    assert page.locator("body :is(script, img:not(.diagram)), svg b").count() == 0
    for words in (
        "<script>window.owned=1</script>",
        "\\x1b[2J",
        "\\xff",
        "[<img src=x",
        "</text><b>",
    ):
        assert words in text
    assert not re.search("[\x00\x07\x1b\u202e\ufffd]", text)
    assert "x" * 3000 not in text


def test_hostile_text_anywhere_in_run_json_is_inert(poisoned, visit):
    page = visit(poisoned / "index.html", bypass_csp=True)
    views = [view.text_content() for view in every_view(page)]
    assert sum("<script>window.owned=1" in text for text in views) >= len(views) - 1 > 8
    assert page.evaluate("window.owned") is None
    assert page.locator("body :is(script, img:not(.diagram), [onerror])").count() == 0


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_contrast(mixed, visit, scheme):
    page = visit(mixed.folder / "index.html", color_scheme=scheme)
    pairs = page.eval_on_selector_all(
        "h1, p, small, a, .o, .standing, .how, .reach, button, mark, pre",
        """all => all.map((each) => {
          const colour = getComputedStyle(each).color;
          while (getComputedStyle(each).backgroundColor.endsWith(" 0)")) each = each.parentElement;
          return [colour, getComputedStyle(each).backgroundColor];
        })""",
    )

    def luminance(colour):
        red, green, blue = (
            ((int(n) / 255 + 0.055) / 1.055) ** 2.4 for n in re.findall(r"\d+", colour)
        )
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    for pair in set(map(tuple, pairs)):
        darker, lighter = sorted(map(luminance, pair))
        assert lighter / darker >= 4.5, pair
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (luminance(paper) < 0.2) == (scheme == "dark")


@pytest.mark.outside
def test_the_docs_sites_transcripts_are_drawn_from_what_they_hold(conform, visit, site_folder):
    judged = conform("judge", site_folder / "julia.json", site_folder / "py.json")
    page = visit(judged.folder / "index.html")
    assert "From a recording" in row_of(page, "julia").inner_text()
    julia, python = (
        page.locator(".replay").filter(has_text=f"{port} ") for port in ("julia", "/ py")
    )
    log = ["2026-01-01 checks started", "2026-01-01 checks finished"]
    drawn = julia.locator("svg").last.locator("text").all_text_contents()
    assert drawn == ["%0 cat", "80x24", *log, "[docs]", "0:cat"]
    assert re.search(
        r"stand-ins .*\"3f9a1c\" \(generation\)", julia.locator(".notice").text_content()
    )
    # Python's holds no state of tmux: its two panes are placed by the layout in a reply.
    assert "drawn from the replies" in python.locator(".notice").text_content()
    both = python.locator("svg").filter(has_text=log[1]).locator("text").all_text_contents()
    assert {"40x24", "39x24", "[checks]"} <= set(both)
    assert "passing" not in (judged.folder / "badges/julia.svg").read_text()


def test_a_native_transcripts_stand_ins_are_disclosed(conform, visit):
    path = Path(__file__).parents[2] / "ports/py/transcripts/example/borrowed.json"
    page = visit(conform("judge", path).folder / "index.html")
    told = page.locator(".replay").text_content()
    assert 'stand-ins for the real values: "/usr/bin/tmux" (path)' in told
    assert all(each["says"] in told for each in json.loads(path.read_text())["rewrites"])
