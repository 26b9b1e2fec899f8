"""A registry or mirror on loopback."""

import contextlib
import http.server
import threading


class Registry(http.server.ThreadingHTTPServer):
    """Serves `files` on loopback, and refuses every other path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.asked = []


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        body = self.server.files.get(self.path)
        self.send_response(404 if body is None else 200)
        body, kind = body if isinstance(body, tuple) else (body or b"", "application/octet-stream")
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_CONNECT = do_GET  # as a proxy it notes the host, and refuses

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving():
    with Registry() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
