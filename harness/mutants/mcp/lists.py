"""Wrong lists, pages, resources and prompts."""

from harness.model.recording import MODERN_REVISION
from harness.mutants.base import Editor, mutant
from harness.mutants.mcp.editing import CATALOG, OPENING, answer, asked, refuse, result


def _undeclare(edit: Editor, capability: str) -> None:
    with result(edit, "opening") as hello:
        del hello["capabilities"][capability]


@mutant("mcp.capabilities", CATALOG)
def offers_undeclared_prompts(edit: Editor) -> None:
    _undeclare(edit, "prompts")


@mutant("mcp.capabilities", CATALOG, MODERN_REVISION)
def declares_what_it_cannot_list(edit: Editor) -> None:
    refuse(edit, asked(edit, "list", "prompts/list"), -32601)


@mutant("mcp.unknown-method", CATALOG, MODERN_REVISION)
def serves_an_undeclared_list(edit: Editor) -> None:
    _undeclare(edit, "prompts")


@mutant("mcp.lists-independent", CATALOG, MODERN_REVISION)
def remembers_the_last_client(edit: Editor) -> None:
    answer(edit, asked(edit, "list-again"), result=asked(edit, "other-capabilities").result)


@mutant("mcp.lists-independent", OPENING, MODERN_REVISION)
def lists_less_in_another_process(edit: Editor) -> None:
    with result(edit, "undiscovered") as page:
        page["tools"].pop()


@mutant("mcp.tool-order", CATALOG, MODERN_REVISION)
def shuffles_its_tools(edit: Editor) -> None:
    with result(edit, "list-again") as page:
        page["tools"].reverse()


@mutant("mcp.cursor-stable", CATALOG)
def spends_a_cursor(edit: Editor) -> None:
    refuse(edit, asked(edit, "same-cursor"), -32602)


@mutant("mcp.bad-cursor", CATALOG)
def ignores_a_cursor(edit: Editor) -> None:
    answer(edit, asked(edit, "bad-cursor"), result=asked(edit, "list").result)


@mutant("mcp.missing-resource-legacy", CATALOG)
def crashes_on_a_missing_resource(edit: Editor) -> None:
    refuse(edit, asked(edit, "missing-instance"), -32603)


@mutant("mcp.missing-resource", CATALOG, MODERN_REVISION)
def keeps_the_old_code_for_a_missing_resource(edit: Editor) -> None:
    refuse(edit, asked(edit, "missing-resource"), -32002)


@mutant("mcp.missing-resource", CATALOG, MODERN_REVISION)
def reads_nothing_as_empty(edit: Editor) -> None:
    empty = {**asked(edit, "read").result, "contents": []}
    answer(edit, asked(edit, "missing-instance"), result=empty)


@mutant("mcp.resource-uri", CATALOG)
def puts_a_pane_id_in_a_uri(edit: Editor) -> None:
    with result(edit, "list", "resources/list") as page:
        page["resources"][0]["uri"] = "tmux://panes/%0"


@mutant("mcp.base64", CATALOG)
def gives_a_blob_unencoded(edit: Editor) -> None:
    with result(edit, "read", nth=1) as read:
        read["contents"][0]["blob"] = "\x02"


@mutant("mcp.prompt-media", CATALOG)
def embeds_without_a_type(edit: Editor) -> None:
    with result(edit, "prompt") as prompt:
        del prompt["messages"][-1]["content"]["resource"]["mimeType"]


@mutant("mcp.prompt-errors", CATALOG)
def fills_a_prompt_with_nothing(edit: Editor) -> None:
    answer(edit, asked(edit, "bare-prompt"), result=asked(edit, "prompt").result)


@mutant("mcp.cache-fields", CATALOG, MODERN_REVISION)
def has_a_negative_lifetime(edit: Editor) -> None:
    with result(edit, "list") as page:
        page["ttlMs"] = -1


@mutant("mcp.cache-scope", CATALOG, MODERN_REVISION)
def shares_only_its_second_page(edit: Editor) -> None:
    with result(edit, "list", "resources/list", nth=1) as page:
        page["cacheScope"] = "public"
