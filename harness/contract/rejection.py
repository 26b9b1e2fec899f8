"""The tmux commands that make tmux reject some of its own, and those that undo it.

An alias wins over the command of the same name, and this one stands for no command.
"""

_FIRST_ALIAS = 900  # far from tmux's own, and from any that a scenario sets


def start_rejecting(names: list[str]) -> list[str]:
    words = []
    for index, name in enumerate(names, _FIRST_ALIAS):
        words += [";", "set", "-s", f"command-alias[{index}]", f"{name}=rejected-{name}"]
    return words[1:]


def stop_rejecting(names: list[str]) -> list[str]:
    # This is the short name, which still works while set-option is rejected.
    words = []
    for index, _ in enumerate(names, _FIRST_ALIAS):
        words += [";", "set", "-su", f"command-alias[{index}]"]
    return words[1:]
