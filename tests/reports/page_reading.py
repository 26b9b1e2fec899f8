"""Find things in index.html."""

PHONE = {"viewport": {"width": 360, "height": 740}}


def shown(page, kind=""):
    """The one view on show, once it is of this kind."""
    view = page.locator(f".view.shown{kind}")
    view.wait_for()
    assert page.locator(".view:visible").count() == 1
    return view


def go(page, name):
    page.evaluate("name => { location.hash = name }", name)
    return shown(page, f"#{name}")


def every_view(page):
    for name in page.eval_on_selector_all(".view:not(.aside)", "all => all.map(each => each.id)"):
        yield go(page, name)


def row_of(page, port):
    """On the first screen."""
    # Playwright tries :has() on every element in reach, so narrow the reach first.
    return page.locator(".board").locator(f"tbody:not(.others) tr:has(th b:text-is('{port}'))")


def words_of(element):
    """Its text, on one line, even if it is folded away or in another view."""
    return " ".join(element.text_content().split())
