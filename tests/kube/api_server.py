"""A loopback API server that lists objects in pages, and fails when a test tells it to."""

import json
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from kube_sunset.kube.kinds import KINDS, METRIC_KINDS

PAGE = 2


class ApiServer(ThreadingHTTPServer):
    """`script[plural]` has the coming replies: None, a status, a body, or "hang up"."""

    def __init__(self, items):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.items = items
        self.script = defaultdict(list)
        self.message = "it says\nno"
        self.token = None
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def config(self, user=None, name="test"):
        return {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": {"server": self.url}}],
            "users": [{"name": name, "user": user or {"token": "secret"}}],
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        plural, query = url.path.rpartition("/")[2], dict(parse_qsl(url.query))
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "metrics.k8s.io" in url.path:
            plural += ".metrics.k8s.io"
        server.requests.append((plural, query))
        reply = server.script[plural].pop(0) if server.script[plural] else None
        if server.token and self.headers["Authorization"] != f"Bearer {server.token}":
            reply = 401
        if isinstance(reply, int):
            self._send(reply, {"kind": "Status", "message": server.message})
        elif reply != "hang up":
            self._send(200, reply or self._page(plural, int(query.get("continue", 0))))

    do_POST = do_GET

    def _page(self, plural, start):
        kinds = {kind.plural: kind.name for kind in KINDS} | {"configmaps": "ConfigMap"}
        kind = (kinds | {kind.resource: kind.name for kind in METRIC_KINDS})[plural]
        items = [item for item in self.server.items if item["kind"] == kind]
        token = str(start + PAGE) if start + PAGE < len(items) else ""
        return {"metadata": {"continue": token}, "items": items[start : start + PAGE]}

    def _send(self, status, body):
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if status == 429:
            self.send_header("Retry-After", "7")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
