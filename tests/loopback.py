"""A registry or mirror on loopback."""

import base64
import contextlib
import http.server
import ssl
import threading


class Registry(http.server.ThreadingHTTPServer):
    """Serves `files` on loopback, and refuses every other path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.asked = []
        self.login = None  # the Authorization that it demands
        self.proxy_logins = []  # each Proxy-Authorization that it was sent


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.proxy_logins.append(self.headers.get("Proxy-Authorization"))
        if self.server.login and self.headers.get("Authorization") != self.server.login:
            self.send_error(403, explain=f"No access to {self.server.address}{self.path}")
            return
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


def basic(user, password):
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


@contextlib.contextmanager
def serving(certificate=None):
    """`certificate` is a file that holds one and its key."""
    with Registry() as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
            server.address = server.address.replace("http:", "https:")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
