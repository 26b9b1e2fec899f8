"""Replies that are wrong in a detail: a count, a time, a flag or a suggestion."""

from harness.mutants.base import Editor, mutant
from harness.mutants.replies import answer, say

READS = "world/plain.reads"


@mutant("reply.facts", READS)
def takes_any_pane_for_its_own(edit: Editor) -> None:
    say(edit, "pane_info", caller=True)


@mutant("reply.facts", READS)
def says_that_it_took_an_hour(edit: Editor) -> None:
    say(edit, "wait_for_output", seconds=3600)


@mutant("reply.facts", READS)
def reports_another_timeout(edit: Editor) -> None:
    say(edit, "wait_for_output", timeout=1)


@mutant("reply.facts", READS)
def finds_output_and_also_times_out(edit: Editor) -> None:
    say(edit, "wait_for_output", timed_out=True)


@mutant("reply.facts", READS)
def matches_a_line_that_never_came(edit: Editor) -> None:
    say(edit, "wait_for_output", new="made up")


@mutant("reply.facts", "value/snapshot")
def miscounts_the_lines_that_it_dropped(edit: Editor) -> None:
    calls = list(edit.view.calls("snapshot"))
    nth = next(index for index, call in enumerate(calls) if call.answer.fields["truncated"])
    say(edit, "snapshot", nth, dropped=calls[nth].answer.fields["dropped_lines"] + 1)


@mutant("reply.facts", READS)
def says_that_a_whole_search_was_cut(edit: Editor) -> None:
    say(edit, "search", truncated=True)


@mutant("reply.facts", READS)
def counts_no_failure_in_a_batch(edit: Editor) -> None:
    say(edit, "read_batch", failed=0)


@mutant("completion.true", READS)
def suggests_a_session_that_is_not_there(edit: Editor) -> None:
    with edit.message(edit.call("complete").exchanges[-1].reply_line) as reply:
        reply["result"]["completion"]["values"].append("elsewhere")


@mutant("buffer.content", "value/load_buffer.text")
def names_a_buffer_for_an_empty_text(edit: Editor) -> None:
    texts = [call.args["text"] for call in edit.view.calls("load_buffer")]
    answer(edit, "load_buffer", {"buffer": "nothing"}, error=False, nth=texts.index(""))


@mutant("follow.exact", "value/follow")
def takes_a_made_up_cursor(edit: Editor) -> None:
    cursors = [call.args.get("cursor") for call in edit.view.calls("follow")]
    nothing_new = {"text": "", "cursor": "next", "missed": False, "truncated": False}
    answer(edit, "follow", nothing_new, error=False, nth=cursors.index("no-cursor"))


@mutant("wait.ended", "wait/pane-removed")
def meets_a_lost_pane_with_an_exception(edit: Editor) -> None:
    error = {"code": "internal_error", "message": "ValueError: invalid literal"}
    answer(edit, "wait_for_text", {"error": error}, error=True)
