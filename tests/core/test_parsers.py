"""Our own parsers, and the checks, on whatever a server or tmux may send."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.contract.variables import fill
from harness.driver import witness
from harness.driver.loop import DriverError, encode
from harness.driver.server import Framer
from harness.judge import judge
from harness.model.wire import parse
from harness.mutants.base import Editor
from harness.support import limits
from harness.support.text import printable

SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
JSON = st.recursive(
    SCALARS | st.text(max_size=5) | st.sampled_from(["%0", "$0", "@0"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(st.lists(st.binary(max_size=12) | st.sampled_from([b"\n", b"\r\n", "é\u2028".encode()])))
def test_framing_keeps_every_byte_however_it_is_chunked(chunks):
    framer = Framer()
    lines = [line for chunk in chunks for line in framer.feed(chunk)]
    assert b"\n".join(map(encode, [*lines, framer.take_rest()])) == b"".join(chunks)
    assert not any("\n" in line for line in lines)


@given(JSON)
def test_any_json_is_read_back(value):
    assert parse(json.dumps(value)) == (value, "")


@given(st.text(alphabet='[]{}",:\\u0NaInfity-e. \udcff'))
def test_anything_else_is_a_problem_and_never_an_exception(text):
    value, problem = parse(text)
    assert problem or json.loads(text) == value


@pytest.mark.parametrize("text", ["NaN", '{"a": -Infinity}', "", "{} {}", "1" * 5000])
def test_what_python_would_forgive_is_not_json(text):
    assert parse(text).problem


def test_the_depth_limit_is_exact():
    def nested(depth):
        return "[" * depth + "]" * depth

    assert not parse(nested(limits.JSON_DEPTH)).problem
    assert "deeper" in parse(nested(limits.JSON_DEPTH + 1)).problem


@given(st.lists(st.tuples(st.text(), st.text()), max_size=4))
def test_tmux_rows_survive_any_name_or_directory(panes):
    def printed(name, path):
        values = {"session_name": name, "path": path}
        return (
            witness._FIELD.join(values.get(key, "1") for key in witness._COLUMNS)
            + witness._ROW
            + "\n"
        )

    rows = witness.parse_rows("".join(printed(*pane) for pane in panes))
    assert [(row["session_name"], row["path"]) for row in rows] == panes


@pytest.mark.parametrize(
    "spoil",
    [
        lambda fields: fields[1:],
        lambda fields: [*fields, "1"],
        lambda fields: ["a word"] * len(fields),
    ],
)
def test_garbled_tmux_rows_are_refused_not_misread(spoil):
    def printed(fields):
        return witness._FIELD.join(fields) + witness._ROW + "\n"

    fields = ["1"] * len(witness._COLUMNS)
    assert len(witness.parse_rows(printed(fields))) == 1
    with pytest.raises(DriverError):
        witness.parse_rows(printed(fields) + printed(spoil(fields)))


@given(st.text())
def test_a_value_is_never_read_as_a_template(value):
    assert fill(["{{a}}", "<{{a}}>"], {"a": value + "{{b}}", "b": "no"}) == [
        value + "{{b}}",
        f"<{value}{{{{b}}}}>",
    ]


@given(st.text(st.characters(codec=None)))
def test_printable_text_cannot_steer_a_terminal(text):
    shown = printable(text).encode().decode()
    assert not [c for c in shown if (ord(c) < 32 and c not in "\n\t") or 127 <= ord(c) < 160]


@pytest.fixture(scope="module")
def recordings(conform_once):
    names = (
        "example/checks",
        "listing/several",
        "effect/buffer",
        "readonly/reads",
        "wait/later-row",
    )
    done = conform_once(
        "run", "reference", "--jobs", 1, *(w for n in names for w in ("--scenario", n))
    )
    return [done.recording(name) for name in names]


def places_in(value):
    if not isinstance(value, dict | list):
        return
    keys = list(value) if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        yield from places_in(value[key])


@settings(max_examples=300)
@given(st.data(), JSON)
def test_no_reply_can_crash_the_judge(recordings, data, junk):
    edit = Editor(recordings[data.draw(st.integers(0, len(recordings) - 1))])
    said = [line for line in edit.recording.servers[0].wire if line.speaker == "server"]
    with edit.message(said[data.draw(st.integers(0, len(said) - 1))]) as message:
        places = list(places_in(message))
        holder, key = places[data.draw(st.integers(0, len(places) - 1))]
        holder[key] = junk
    assert judge(edit.recording)
