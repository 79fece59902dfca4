"""moto's server, on connections that stay open: its own web server closes each after one call."""

import gc
import threading
from functools import cache

from moto.core import responses
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.test import EnvironBuilder, run_wsgi_app

from tests.aws.rig.loopback import Reply, Server, passed_on


class Moto(Server):
    def __init__(self):
        super().__init__()
        self._application = DomainDispatcherApplication(create_backend_app)
        # It lists a folder of moto's at each call.
        self._application.get_backend_for_host = cache(self._application.get_backend_for_host)
        # moto's conditional writes are atomic only one at a time.
        self._one_at_a_time = threading.Lock()

    def reply(self, request):
        environ = EnvironBuilder(
            request.path,
            self.url,
            method=request.method,
            headers=request.headers.items(),
            data=request.body,
        ).get_environ()
        with self._one_at_a_time:
            body, status, headers = run_wsgi_app(self._application, environ, buffered=True)
        return Reply(int(status.split()[0]), b"".join(body), passed_on(headers))


if __name__ == "__main__":
    gc.set_threshold(100_000)
    # It inspects the service's class at each call.
    responses.method_names_from_class = cache(responses.method_names_from_class)
    server = Moto()
    print(server.url, flush=True)
    server.serve_forever()
