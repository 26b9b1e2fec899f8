"""The first process of every sandbox. It starts tmux and the server, and reports what it sees.

It judges nothing. Requests come on stdin, and so does its own source, so it imports only the
standard library and the modules that sandbox/session.py sends with it.
"""
