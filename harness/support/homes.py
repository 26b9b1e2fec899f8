"""The home folders of this machine, which hold people's keys and tokens."""

import contextlib
import os
import pwd
import sys
from pathlib import Path

# Apart from root, an account with a lower id is a service's, with a home such as /var/www.
_FIRST_PERSON = 501 if sys.platform == "darwin" else 1000


def homes() -> list[Path]:
    """$HOME, and the home of every person's account, each with its links resolved."""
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
