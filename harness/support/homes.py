"""The home folders of this machine, which hold people's keys and tokens."""

import contextlib
import os
import pwd
import sys
from pathlib import Path

# Accounts below this number, but for root, are the system's. Their homes are such as /var/www.
_FIRST_PERSON = 501 if sys.platform == "darwin" else 1000


def homes() -> list[Path]:
    """$HOME, the account's own and those of other people, each after any links."""
    found = [os.environ.get("HOME", "")]
    with contextlib.suppress(KeyError):  # a container's user may have no account
        found.append(pwd.getpwuid(os.getuid()).pw_dir)
    for account in pwd.getpwall():
        if account.pw_uid == 0 or account.pw_uid >= _FIRST_PERSON:
            found.append(account.pw_dir)
    # A directory service need not list its accounts.
    for parent in ("/home", "/Users"):
        with contextlib.suppress(OSError):
            found += [str(home) for home in Path(parent).iterdir()]
    return [Path(os.path.realpath(home)) for home in found if home]
