"""Copies of the reference server that, between them, put every state on the page."""

import json

import tomlkit

SEMICOLON = "literal/keys-semicolon"
CATALOG = "protocol/catalog"
HUNG = "the server hung at start-up in the cells before this one"
FAULTS = """

@fault
def drops_semicolon() -> None:
    def drop(cancelled: Event, text: str, **more: Any) -> Json:
        return original(cancelled, text=text.removesuffix(";"), **more)

    original = _replace("send_text", drop)


@fault
def odd_tool() -> None:
    definition = {**TOOLS["capture"].definition, "name": "odd name"}
    TOOLS["odd name"] = TOOLS["capture"]._replace(definition=definition)
    TOOLS["capture"].definition["inputSchema"]["properties"]["colour"] = {"type": "boolean"}
"""
EMPTY_BASELINE = "format = 2\n"
BASELINE = f"""format = 2

[faults.final-semicolon]
reason = "A final ; is dropped."
shows = [{{ clause = "keys.arrive", kind = "altered", scenarios = ["{SEMICOLON}"] }}]
"""


def make_port(fixture_port, name, fault=None, baseline=EMPTY_BASELINE):
    """Make one that counts as a port, so that the page ranks it."""
    folder = fixture_port(fault, name=name)
    manifest = folder / "port.toml"
    manifest.write_text(manifest.read_text().replace("is_port = false\n", ""))
    with (folder / "server/faults.py").open("a") as faults:
        faults.write(FAULTS)
    if baseline:
        (folder / "known.toml").write_text(baseline)
    return folder


def make_ports(fixture_port):
    """Give the folders of the ports. Each is named for what the page should say of it."""
    known = make_port(fixture_port, "known", "drops-semicolon", BASELINE)
    new = make_port(fixture_port, "new", "drops-semicolon")
    untriaged = make_port(fixture_port, "untriaged", "drops-semicolon", baseline=None)
    blocked = make_port(fixture_port, "blocked")

    warned = make_port(fixture_port, "warned", "odd-tool")
    path = warned / "surfaces/1.toml"
    surface = tomlkit.parse(path.read_text())
    del surface["operations"]["send_keys"]
    surface["gaps"] = {"send_keys": "It has no tool that types"}
    path.write_text(tomlkit.dumps(surface))

    erring = make_port(fixture_port, "erring")
    path = erring / "surfaces/1.toml"
    path.write_text(path.read_text().replace('tool = "send_text"', 'tool = "type_text"'))

    # A mended fault is fixed only for an adapter that extends the release's. Elsewhere it is stale.
    release = make_port(fixture_port, "fixed", baseline=BASELINE)
    fixed = release.with_name("checkout")
    fixed.mkdir()
    (fixed / "port.toml").write_text(f"format = 1\nextends = {json.dumps(str(release))}\n")

    absent = make_port(fixture_port, "absent")
    manifest = absent / "port.toml"
    manifest.write_text(manifest.read_text().partition("[install]")[0])
    return [known, new, untriaged, blocked, warned, erring, fixed, absent]


def as_tonight(run):
    """Give the run as if it were whole, and as if `blocked` had hung on another revision.

    To play the whole contract, or to wait for a hung server, would take minutes.
    """
    run["started"] = "2026-03-03T04:17:00+00:00"
    run["whole"] = [each["id"] for each in run["subjects"] if "error" not in each]
    (played,) = (c for c in run["cells"] if (c["port"], c["scenario"]) == ("blocked", SEMICOLON))
    cell_id = played["id"].replace(played["protocol"], "2025-06-18")
    key = {name: played[name] for name in ("port", "version", "tmux", "scenario")}
    key |= {"protocol": "2025-06-18", "outcome": "blocked"}
    cell = played | key | {"id": cell_id}
    del cell["recording"]
    run["cells"].append(cell)
    run["results"].append(key | {"cell": cell_id, "clause": "harness.cell", "reason": HUNG})
    return run


def as_earlier(run, day, is_whole):
    """Give a run from when `fixed` still had the fault, and `new` did not have it yet.

    One that is not whole is as if it had left out the scenario that shows the fault.
    """
    text = json.dumps(run)
    for old, new in (("new", "swapped"), ("fixed", "new"), ("swapped", "fixed")):
        text = text.replace(f'"port": "{old}"', f'"port": "{new}"')
        text = text.replace(f'"{old}@1/', f'"{new}@1/')
    earlier = json.loads(text)
    earlier |= {"started": f"2026-03-{day:02}T04:17:00+00:00", "fixed": [], "progress": []}
    if not is_whole:
        earlier["whole"] = []
        for key in ("cells", "results"):
            earlier[key] = [each for each in earlier[key] if each["scenario"] != SEMICOLON]
        earlier["faults"] = [each for each in earlier["faults"] if "trap" not in each]
    return earlier
