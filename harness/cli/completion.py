"""`conform completion`."""

import argparse

EXAMPLE = 'eval "$(conform completion bash)"'


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def execute(args: argparse.Namespace) -> int:
    from argcomplete.shell_integration import shellcode

    print(shellcode(["conform"], shell=args.shell))
    return 0
