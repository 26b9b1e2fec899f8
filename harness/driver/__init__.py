"""The first process of every sandbox: hands and eyes, and no opinions.

It starts tmux and servers, moves bytes and reads /proc, as the conductor asks on stdin. It uses the
standard library and `harness.support.limits` only, because its source is sent down that same pipe.
"""
