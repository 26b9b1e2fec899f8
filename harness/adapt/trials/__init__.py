"""Trials: each makes a proposed call, and compares the reply with what tmux then shows."""
