"""Servers that say more than a host passes on."""

from harness.model.recording import MODERN_REVISION
from harness.mutants.base import Editor, mutant
from harness.mutants.mcp.editing import CATALOG, result

LARGE = "reply/large"


@mutant("size.instructions", CATALOG)
def has_a_manual_for_instructions(edit: Editor) -> None:
    with result(edit, "opening", "initialize") as hello:
        hello["instructions"] = "x" * 4097


@mutant("size.instructions", CATALOG, MODERN_REVISION)
def has_a_manual_to_discover(edit: Editor) -> None:
    with result(edit, "opening", "server/discover") as hello:
        hello["instructions"] = "x" * 4097


@mutant("size.description", CATALOG)
def describes_its_last_tool_at_length(edit: Editor) -> None:
    with result(edit, "list", "tools/list") as page:
        page["tools"][-1]["description"] = "x" * 4097


@mutant("size.tools", CATALOG)
def has_a_tool_for_every_flag(edit: Editor) -> None:
    with result(edit, "list", "tools/list") as page:
        first = page["tools"][0]
        page["tools"] += [{**first, "name": f"flag_{number}"} for number in range(100)]


@mutant("size.reply", LARGE)
def gives_a_whole_history_unannounced(edit: Editor) -> None:
    for listing in edit.view.labelled("opening"):
        if listing.method != "tools/list":
            continue
        with edit.message(listing.reply_line) as reply:
            for tool in reply["result"]["tools"]:
                tool["_meta"].pop("anthropic/maxResultSizeChars", None)


@mutant("size.reply", LARGE)
def gives_more_than_it_announced(edit: Editor) -> None:
    with edit.payload("capture_history") as payload:
        payload["text"] *= 4
