"""One Lambda sandbox: awslambdaric, and the loopback API that feeds it events."""

import json
import os
import queue
import subprocess
import sys
import time
import uuid
from importlib.metadata import files
from pathlib import Path
from typing import NamedTuple

from tests.aws.rig.loopback import Reply, Server
from tests.support.data import ROOT
from tests.support.tools import tool

_RUNTIME_PACKAGES = ("awslambdaric", "simplejson", "snapshot-restore-py")


class Outcome(NamedTuple):
    failed: bool
    result: object


def sam(*arguments):
    """Run the SAM CLI in the repository, with layers built for the Python that runs the tests."""
    environment = os.environ | {
        "SAM_CLI_TELEMETRY": "0",
        "KUBE_SUNSET_PYTHON": "{}.{}".format(*sys.version_info),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    command = [tool("sam"), *arguments]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def sam_build(folder):
    """Return the path of the built template."""
    sam("build", "--parallel", "--build-dir", folder)
    return Path(folder) / "template.yaml"


def bare_path(folder):
    """Return a folder that has Lambda's runtime client, and no other package."""
    folder.mkdir(exist_ok=True)
    for file in (file for name in _RUNTIME_PACKAGES for file in files(name)):
        link = folder / file.parts[0]
        if not link.exists():
            link.symlink_to(file.dist.locate_file(file.parts[0]))
    return folder


class Function(Server):
    """Starts at its first event. With `layers`, it sees those and no other installed package."""

    def __init__(self, properties, code, layers, environment, log):
        super().__init__()
        self.properties, self.log = properties, log
        self._code, self._process = code, None
        self._events, self._outcomes = queue.Queue(), queue.Queue()
        self._python = [sys.executable, "-B", "-S"] if layers else [sys.executable]
        self._environment = {
            **properties["Variables"],
            **environment,
            "PYTHONPATH": os.pathsep.join(map(str, [code, *layers])),
            "AWS_LAMBDA_FUNCTION_NAME": properties["FunctionName"],
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(properties["MemorySize"]),
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self.server_port}",
        }

    def __exit__(self, *_):
        if self._process:
            self._process.kill()
            self._process.wait()
        self._events.put(Reply(410))
        super().__exit__()

    def python(self, *arguments, **options):
        return subprocess.Popen(
            [*self._python, *arguments], cwd=self._code, env=self._environment, **options
        )

    def invoke(self, event, request_id=None, seconds=None):
        """`seconds` shortens the deadline that the function is told."""
        if self._process is None:
            with self.log.open("ab") as log:
                handler = self.properties["Handler"]
                self._process = self.python("-m", "awslambdaric", handler, stdout=log, stderr=log)
        deadline = time.time() + (seconds or self.properties["Timeout"])
        headers = {
            "Content-Type": "application/json",
            "Lambda-Runtime-Aws-Request-Id": request_id or str(uuid.uuid4()),
            "Lambda-Runtime-Deadline-Ms": int(deadline * 1000),
            "Lambda-Runtime-Invoked-Function-Arn": self.properties["FunctionName"],
        }
        self._events.put(Reply(200, json.dumps(event).encode(), tuple(headers.items())))
        return self._outcomes.get(timeout=self.properties["Timeout"])

    def peak_mib(self):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def cpu_seconds(self):
        if self._process is None:
            return 0
        fields = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def reply(self, request):
        if request.method == "GET":
            return self._events.get()
        self._outcomes.put(Outcome(request.path.endswith("/error"), json.loads(request.body)))
        return Reply(202)
