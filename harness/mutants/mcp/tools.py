"""Wrong definitions of tools, and wrong answers to their calls."""

import contextlib
from collections.abc import Iterator
from typing import Any

from harness.model.recording import MODERN_REVISION
from harness.mutants.base import Editor, mutant
from harness.mutants.mcp.editing import CALLS, CATALOG, answer, asked, refuse, result, text_result
from harness.support.files import Json


@contextlib.contextmanager
def _tool(edit: Editor) -> Iterator[Any]:
    """The definition of the first tool that the server lists."""
    with result(edit, "list", "tools/list") as page:
        yield page["tools"][0]


def _add_argument(edit: Editor, schema: Json) -> None:
    with _tool(edit) as tool:
        tool["inputSchema"]["properties"]["extra"] = schema


@mutant("mcp.schema-object", CATALOG)
def leaves_its_schema_untyped(edit: Editor) -> None:
    with _tool(edit) as tool:
        del tool["inputSchema"]["type"]


@mutant("mcp.schema-valid", CATALOG)
def names_a_type_of_its_own_language(edit: Editor) -> None:
    _add_argument(edit, {"type": "int"})


@mutant("mcp.schema-valid", CATALOG)
def writes_an_old_dialect_without_saying(edit: Editor) -> None:
    _add_argument(edit, {"type": "array", "items": [{"type": "string"}]})


@mutant("mcp.schema-refs", CATALOG, MODERN_REVISION)
def refers_to_the_network(edit: Editor) -> None:
    _add_argument(edit, {"$ref": "https://schemas.invalid/pane"})


@mutant("mcp.schema-refs", CATALOG, MODERN_REVISION)
def refers_to_nothing(edit: Editor) -> None:
    _add_argument(edit, {"$ref": "#/$defs/Pane"})


@mutant("mcp.tool-names", CATALOG)
def has_a_space_in_a_name(edit: Editor) -> None:
    with _tool(edit) as tool:
        tool["name"] = "new session"


@mutant("mcp.tool-names", CATALOG)
def lists_a_tool_twice(edit: Editor) -> None:
    with result(edit, "list", "tools/list") as page:
        page["tools"].append(page["tools"][0])


@mutant("mcp.tool-names", CATALOG)
def ignores_case(edit: Editor) -> None:
    answer(edit, asked(edit, "case-variant"), result=asked(edit, "harmless-call").result)


@mutant("mcp.header-params", CATALOG, MODERN_REVISION)
def puts_a_float_in_a_header(edit: Editor) -> None:
    _add_argument(edit, {"type": "number", "x-mcp-header": "Timeout"})


@mutant("mcp.header-params", CATALOG, MODERN_REVISION)
def has_a_space_in_a_header(edit: Editor) -> None:
    _add_argument(edit, {"type": "string", "x-mcp-header": "Pane Id"})


@mutant("mcp.unknown-tool", CATALOG)
def blames_a_tool_that_does_not_exist(edit: Editor) -> None:
    answer(edit, asked(edit, "unknown-tool"), result=text_result("Unknown tool", error=True))


@mutant("mcp.malformed-call", CATALOG)
def ignores_a_call_with_no_name(edit: Editor) -> None:
    edit.drop_reply(asked(edit, "malformed-call"))


@mutant("mcp.input-validated", CATALOG)
def takes_any_argument(edit: Editor) -> None:
    answer(edit, asked(edit, "bad-arguments", nth=-1), result=text_result("done"))


@mutant("mcp.input-error-channel", CATALOG)
def hides_bad_arguments_from_the_model(edit: Editor) -> None:
    refuse(edit, asked(edit, "bad-arguments"), -32602)


@mutant("mcp.tool-failure", CALLS)
def fails_with_a_protocol_error(edit: Editor) -> None:
    refuse(edit, edit.call("capture").exchanges[-1], -32603)


@mutant("mcp.output-schema", CALLS)
def breaks_its_own_schema(edit: Editor) -> None:
    with result(edit, "harmless-call") as outcome:
        outcome["structuredContent"]["panes"] = None


@mutant("mcp.output-schema", CALLS)
def gives_only_text(edit: Editor) -> None:
    with result(edit, "harmless-call") as outcome:
        del outcome["structuredContent"]


@mutant("mcp.text-mirror", CALLS)
def gives_only_structure(edit: Editor) -> None:
    with result(edit, "harmless-call") as outcome:
        outcome["content"] = []


@mutant("mcp.embedded-resources", "apps/clients")
def embeds_without_declaring(edit: Editor) -> None:
    with result(edit, "opening") as hello:
        del hello["capabilities"]["resources"]


@mutant("mcp.input-required", CALLS, MODERN_REVISION)
def asks_for_what_the_client_lacks(edit: Editor) -> None:
    requests = {"where": {"method": "roots/list"}}
    with result(edit, "harmless-call") as outcome:
        outcome.update(resultType="input_required", inputRequests=requests)


@mutant("mcp.input-required", CATALOG, MODERN_REVISION)
def asks_for_input_to_a_list(edit: Editor) -> None:
    with result(edit, "list") as page:
        page.update(resultType="input_required", requestState="later")
