"""A token webhook on loopback, which is how EKS tells its API server who a caller is."""

import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Authenticator(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Review)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Each takes a token and returns (user, groups), or None if it does not know it.
        self.judges = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def issue(self, user, groups):
        token = secrets.token_hex(16)
        self.judges.append({token: (user, groups)}.get)
        return token

    def stop(self):
        self.shutdown()
        self.server_close()


class _Review(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        review["status"] = {"authenticated": False}
        for judge in self.server.judges:
            if identity := judge(review["spec"]["token"]):
                user = {"username": identity[0], "groups": [*identity[1]]}
                review["status"] = {"authenticated": True, "user": user}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())

    def log_message(self, *_):
        pass
