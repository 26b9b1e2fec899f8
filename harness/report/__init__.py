"""Show a run. Reports read run.json and recordings, and import nothing that starts a process."""
