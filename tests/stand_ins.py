"""Servers on loopback that stand in for outside services."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@contextmanager
def serving(handler, **attributes):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(attributes, address=f"http://127.0.0.1:{server.server_port}")
        server.closing = threading.Event()
        server.handle_error = lambda *_: None  # a client that leaves in the middle
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


class Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Proxy(Quiet):
    """Passes on what lies under `server.prefix` to `server.target`, with headers that say so."""

    def do_GET(self):
        if not self.path.startswith(self.server.prefix):
            return self.send_error(404)
        headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
        headers |= {"Host": "inside.example", "X-Forwarded-For": "203.0.113.5"}
        if self.server.prefix:
            headers["X-Forwarded-Host"] = self.headers["host"]
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        address = f"{self.server.target}/{self.path.removeprefix(self.server.prefix).lstrip('/')}"
        with httpx.stream(
            self.command, address, headers=headers, content=body, timeout=None, trust_env=False
        ) as reply:
            self.send_response(reply.status_code)
            for name in {"content-type", "content-encoding", "content-disposition", "location"}:
                if name in reply.headers:
                    self.send_header(name, reply.headers[name])
            self.end_headers()
            for piece in reply.iter_raw():
                self.wfile.write(piece)

    do_POST = do_GET


class Frame(Quiet):
    """The Hub's page around a Space: `server.target` in a frame, with the Hub's own sandbox."""

    def do_GET(self):
        sandbox = "allow-forms allow-modals allow-popups allow-same-origin allow-scripts allow-downloads"
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()
        frame = f'<iframe src="{self.server.target}" sandbox="{sandbox}" width=1300 height=720></iframe>'
        self.wfile.write(frame.encode())


class Hub(Quiet):
    """Serves `server.folder` as every model, unless `server.mood` says otherwise."""

    def do_HEAD(self):
        server, path = self.server, self.server.folder / self.path.rpartition("/")[2]
        if server.mood == "hangs":
            server.closing.wait()
        elif isinstance(server.mood, int):
            self.send_error(server.mood)
        elif path.is_file():
            self.send_file(path.name, path.read_bytes())
        else:
            self.send_response(404)
            self.send_header("X-Error-Code", "EntryNotFound")
            self.end_headers()

    do_GET = do_HEAD

    def send_file(self, name, content):
        self.send_response(200)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", len(content))
        self.end_headers()
        if self.command == "HEAD":
            return
        spoiled = self.server.mood if name == "model.safetensors" else None
        self.wfile.write(content[: len(content) // 2] if spoiled else content)
        if spoiled == "stalls":
            self.server.closing.wait()
