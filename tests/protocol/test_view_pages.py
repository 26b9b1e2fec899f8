"""What is told of a view's page without a browser."""

import pytest

from harness.checks.mcp.page import Page, is_allowed


@pytest.mark.parametrize(
    ("html", "flaw"),
    [
        ("<!doctype html><title>t</title><svg><style/></svg>", ""),
        ("<!-- first --><!DOCTYPE html SYSTEM 'about:legacy-compat'><p>", ""),
        ("<html><p>", "doctype"),
        ("<p><!DOCTYPE html>", "doctype"),
        ('<!DOCTYPE html PUBLIC "-//W3C//DTD HTML 4.01//EN"><p>', "doctype"),
        ("<!DOCTYPE html><style>p {}<p>", "end tag"),
        ("<!DOCTYPE html>words", "elements"),
    ],
)
def test_a_flaw_is_named(html, flaw):
    found = Page(html).flaw
    assert flaw in found
    assert bool(found) == bool(flaw)


@pytest.mark.parametrize(
    ("html", "key"),
    [
        ('<script src="https://a.invalid/x.js"></script>', "resourceDomains"),
        ('<link rel="stylesheet" href="https://a.invalid/x.css">', "resourceDomains"),
        ("<style>p { background: url(https://a.invalid/x.png) }</style>", "resourceDomains"),
        ('<iframe src="https://a.invalid"></iframe>', "frameDomains"),
        ('<base href="https://a.invalid/">', "baseUriDomains"),
        ('<script>fetch("https://a.invalid/x")</script>', "connectDomains"),
    ],
)
def test_an_origin_is_found_under_its_own_key(html, key):
    assert Page(html).origins == [(key, "https://a.invalid")]


def test_what_loads_nothing_names_no_origin():
    page = Page(
        '<a href="https://a.invalid">url(https://a.invalid)</a><img src="data:,">'
        '<svg xmlns="http://www.w3.org/2000/svg"></svg>'
        '<script type="application/json">"fetch(\'https://a.invalid\')"</script>'
    )
    assert (page.origins, page.has_script) == ([], False)


def test_a_wildcard_covers_subdomains_only():
    assert is_allowed("https://cdn.a.invalid", ["https://*.a.invalid"])
    assert not is_allowed("https://a.invalid", ["https://*.a.invalid"])
    assert not is_allowed("https://a.invalid", None)
