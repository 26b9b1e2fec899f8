"""Wrong views, wrong links to them, and clients left without text."""

import contextlib
from collections.abc import Iterator
from typing import Any

from harness.model.wire import view_of
from harness.mutants.base import Editor, mutant
from harness.mutants.mcp.editing import answer, asked, refuse, result, text_result

APPS = "apps/clients"


@contextlib.contextmanager
def _link(edit: Editor) -> Iterator[Any]:
    """The `_meta` of the tool with a view, as the host is told it."""
    with result(edit, "opening", "tools/list") as page:
        yield next(tool for tool in page["tools"] if view_of(tool))["_meta"]


@contextlib.contextmanager
def _view(edit: Editor) -> Iterator[Any]:
    """The view's resource, as the host reads it."""
    with result(edit, "view") as read:
        yield read["contents"][0]


def _rewrite(edit: Editor, old: str, new: str) -> None:
    with _view(edit) as view:
        assert old in view["text"], f"the good view has no {old!r}"
        view["text"] = view["text"].replace(old, new)


@mutant("apps.view-uri", APPS)
def links_to_a_file(edit: Editor) -> None:
    with _link(edit) as meta:
        meta["ui"]["resourceUri"] = "file:///overview.html"


@mutant("apps.link-key", APPS)
def uses_only_the_flat_key(edit: Editor) -> None:
    with _link(edit) as meta:
        meta["ui/resourceUri"] = meta["ui"].pop("resourceUri")


@mutant("apps.visibility", APPS)
def invents_an_audience(edit: Editor) -> None:
    with _link(edit) as meta:
        meta["ui"]["visibility"] = ["user"]


@mutant("apps.view-exists", APPS)
def links_to_nothing(edit: Editor) -> None:
    refuse(edit, asked(edit, "view"), -32002)


@mutant("apps.mime-type", APPS)
def serves_plain_html(edit: Editor) -> None:
    with _view(edit) as view:
        view["mimeType"] = "text/html"


@mutant("apps.listed-mime-type", APPS)
def lists_plain_html(edit: Editor) -> None:
    with result(edit, "view-list", nth=-1) as page:
        page["resources"][-1]["mimeType"] = "text/html"


@mutant("apps.view-body", APPS)
def puts_html_in_the_blob(edit: Editor) -> None:
    with _view(edit) as view:
        view["blob"] = view.pop("text")


@mutant("apps.view-settings", APPS)
def gives_one_origin_as_a_string(edit: Editor) -> None:
    with _view(edit) as view:
        view["_meta"]["ui"]["csp"]["connectDomains"] = "https://api.invalid"


@mutant("apps.html", APPS)
def serves_a_fragment(edit: Editor) -> None:
    _rewrite(edit, "<!DOCTYPE html>", "")


@mutant("apps.html", APPS)
def leaves_its_script_open(edit: Editor) -> None:
    _rewrite(edit, "</script>", "")


@mutant("apps.origins", APPS)
def loads_from_an_undeclared_origin(edit: Editor) -> None:
    _rewrite(edit, "<body>", '<body><img src="https://images.invalid/logo.png">')


@mutant("apps.handshake", APPS)
def greets_its_host_as_a_client_would(edit: Editor) -> None:
    _rewrite(edit, "appCapabilities", "capabilities")


@mutant("apps.content", APPS)
def leaves_all_to_the_view(edit: Editor) -> None:
    with result(edit, "view-call") as outcome:
        outcome["content"] = []


@mutant("apps.text-fallback", APPS)
def turns_a_plain_client_away(edit: Editor) -> None:
    answer(edit, asked(edit, "view-call", nth=1), result=text_result("Needs Apps", error=True))


@mutant("apps.text-fallback", APPS)
def takes_any_mime_type_for_its_own(edit: Editor) -> None:
    with result(edit, "view-call", nth=2) as outcome:
        outcome["content"] = []


@mutant("apps.text-fallback", APPS)
def gives_a_plain_client_the_page(edit: Editor) -> None:
    page = asked(edit, "view").result["contents"][0]["text"]
    with result(edit, "view-call", nth=1) as outcome:
        outcome["content"] = text_result(page)["content"]


@mutant("apps.offered-to-hosts", APPS)
def offers_its_view_to_all(edit: Editor) -> None:
    by_a_host = asked(edit, "opening", "tools/list", nth=0)
    by_a_plain_client = asked(edit, "opening", "tools/list", nth=1)
    answer(edit, by_a_plain_client, result=by_a_host.result)
