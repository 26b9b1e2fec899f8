"""`conform explore`: random sequences of calls and outside changes, judged like any scenario."""
