"""Keep untrusted text as text in a shell command and in Markdown."""

import re
import shlex
from collections.abc import Iterable, Sequence

from harness.support.text import printable

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~#!$@]")
# A word, in which a code span may hold spaces.
_WORD = re.compile(r"(?:`[^`]+`|[^ ])+")
# A word, apart from the punctuation of the sentence around it.
_PUNCTUATED = re.compile(
    r"(?P<before>\(?)(?:`(?P<code>[^`]+)`|(?P<bare>.+?))(?P<after>(?<=`)(?:;|'s)|[.,:)]*)"
)
_SHELL_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r", "\\": "\\\\", "'": "\\'"}


def shell_word(text: str) -> str:
    """One word that means exactly `text` to bash or zsh, on one line and safe to print."""
    if one_line(text) == text:
        return shlex.quote(text)
    return "$'" + "".join(map(_escaped_for_shell, text)) + "'"


def _escaped_for_shell(character: str) -> str:
    """The character as it is written inside $'...'."""
    if character in _SHELL_ESCAPES:
        return _SHELL_ESCAPES[character]
    if printable(character) == character:
        return character
    # Python keeps a byte that was not UTF-8 as one of these surrogates.
    stray_byte = "\udc80" <= character <= "\udcff"
    data = character.encode("utf-8", "surrogateescape" if stray_byte else "surrogatepass")
    return "".join(f"\\x{byte:02x}" for byte in data)


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(shell_word, words))


def one_line(text: str) -> str:
    """`text` with its line breaks, tabs and control characters spelt as escapes."""
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


def plain(text: str) -> str:
    """Markdown for words within a line. For a server's words use `code`, which never links."""
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def prose(text: str) -> str:
    """As `plain`, for Markdown that is also read raw: what would need escapes becomes code."""

    def spelt(word: re.Match[str]) -> str:
        parts = _PUNCTUATED.fullmatch(word[0])
        if not (parts and _MARKDOWN.search(word[0])):
            return word[0]
        return parts["before"] + code(parts["code"] or parts["bare"]) + parts["after"]

    return _WORD.sub(spelt, one_line(text))


def code(text: str) -> str:
    """A Markdown code span, or "" for no text."""
    if not text:
        return ""
    text = one_line(text)
    ticks = "`" * (_most_backticks(text) + 1)
    # Markdown drops one space at each end, which keeps the text's own spaces and backticks safe.
    pad = " " if len(ticks) > 1 or text != text.strip() else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def fenced(text: str, language: str = "text") -> str:
    """A Markdown code block, whose fence is longer than any run of backticks in the text."""
    fence = "`" * max(3, _most_backticks(text) + 1)
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table. Each cell is the result of `plain` or `code`."""

    def spell(cell: str) -> str:
        # A pipe ends a cell even inside a code span; `plain` has escaped its own.
        return cell.replace("|", "\\|") if cell.startswith("`") else cell

    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(spell, line))} |" for line in lines)


def _most_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
