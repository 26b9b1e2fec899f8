"""Wrong handshakes, versions and shutdowns."""

from harness.model.recording import MODERN_REVISION
from harness.model.wire import META_PREFIX
from harness.mutants.base import Editor, live_mutant, mutant
from harness.mutants.mcp.editing import (
    CALLS,
    MESSAGES,
    OPENING,
    answer,
    asked,
    interject,
    refuse,
    result,
)


@mutant("mcp.initialize", MESSAGES)
def has_no_version_of_its_own(edit: Editor) -> None:
    with result(edit, "opening") as hello:
        del hello["serverInfo"]["version"]


@mutant("mcp.version-offer", OPENING)
def echoes_any_version(edit: Editor) -> None:
    with result(edit, "unknown-version") as hello:
        hello["protocolVersion"] = "1999-01-01"


@mutant("mcp.version-offer", OPENING)
def goes_back_on_its_counter_offer(edit: Editor) -> None:
    refuse(edit, asked(edit, "opening"), -32602)


@mutant("mcp.version-newest", OPENING)
def counters_with_its_oldest_version(edit: Editor) -> None:
    with result(edit, "unknown-version") as hello:
        hello["protocolVersion"] = "2024-11-05"


@mutant("mcp.version-newest", OPENING)
def makes_no_counter_offer(edit: Editor) -> None:
    refuse(edit, asked(edit, "unknown-version"), -32602)


@mutant("mcp.quiet-start", OPENING)
def asks_during_the_handshake(edit: Editor) -> None:
    interject(edit, asked(edit, "unknown-version").reply_line, id="early", method="roots/list")


@mutant("mcp.agreed-only", MESSAGES)
def samples_uninvited(edit: Editor) -> None:
    interject(edit, None, id="mine", method="sampling/createMessage", params={})


@mutant("mcp.agreed-only-advised", "protocol/batch", "2025-03-26")
def announces_without_declaring(edit: Editor) -> None:
    interject(edit, None, method="notifications/tools/list_changed")


@mutant("mcp.ping", MESSAGES)
def says_pong(edit: Editor) -> None:
    answer(edit, asked(edit, "ping"), result={"pong": True})


@mutant("mcp.discover", MESSAGES, MODERN_REVISION)
def discovers_no_capabilities(edit: Editor) -> None:
    with result(edit, "opening") as hello:
        del hello["capabilities"]


@mutant("mcp.version-refused", MESSAGES, MODERN_REVISION)
def serves_any_version(edit: Editor) -> None:
    answer(edit, asked(edit, "unknown-version"), result=asked(edit, "opening", nth=1).result)


@mutant("mcp.version-refused", MESSAGES, MODERN_REVISION)
def refuses_a_version_without_naming_others(edit: Editor) -> None:
    refuse(edit, asked(edit, "unknown-version"), -32022)


@mutant("mcp.meta-required", MESSAGES, MODERN_REVISION)
def does_without_the_clients_capabilities(edit: Editor) -> None:
    answer(edit, asked(edit, "missing-meta", nth=1), result=asked(edit, "opening", nth=1).result)


@mutant("mcp.stateless", OPENING, MODERN_REVISION)
def insists_on_discovery(edit: Editor) -> None:
    refuse(edit, asked(edit, "undiscovered"), -32600)


@mutant("mcp.result-type", CALLS, MODERN_REVISION)
def omits_the_result_type(edit: Editor) -> None:
    with result(edit, "harmless-call") as outcome:
        del outcome["resultType"]


@mutant("mcp.result-type", CALLS, MODERN_REVISION)
def invents_a_result_type(edit: Editor) -> None:
    with result(edit, "harmless-call") as outcome:
        outcome["resultType"] = "done"


@mutant("mcp.server-info", CALLS, MODERN_REVISION)
def answers_anonymously(edit: Editor) -> None:
    with result(edit, "harmless-call") as outcome:
        del outcome["_meta"][f"{META_PREFIX}serverInfo"]


@mutant("mcp.legacy-refusal", OPENING, MODERN_REVISION)
def turns_an_old_client_away_without_a_word(edit: Editor) -> None:
    refuse(edit, asked(edit, "legacy-client"), -32601)


@mutant("mcp.extension-ids", OPENING, MODERN_REVISION)
def has_an_extension_with_no_prefix(edit: Editor) -> None:
    with result(edit, "opening") as hello:
        hello["capabilities"]["extensions"] = {"ui": {}}


@mutant("mcp.shutdown", MESSAGES, MODERN_REVISION)
def outlives_its_stdin(edit: Editor) -> None:
    server = edit.recording.servers[0]
    server.killed = True
    server.exit_status = -9


live_mutant("mcp.official-client", "protocol/official-client", "untyped-schema")
