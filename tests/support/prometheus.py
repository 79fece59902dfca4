"""A real Prometheus on loopback, filled by remote write."""

import struct
import subprocess
from contextlib import contextmanager

import urllib3

from tests.support.control_plane import free_port
from tests.support.tools import tool


@contextmanager
def running_prometheus(folder):
    """Yield its URL, which has a path prefix."""
    port = free_port()
    (folder / "prometheus.yml").write_text("")
    flags = [
        f"--web.listen-address=127.0.0.1:{port}",
        "--web.route-prefix=/prom",
        "--web.enable-remote-write-receiver",
        "--storage.tsdb.retention.time=100y",
        # One head block takes series in any order.
        "--storage.tsdb.min-block-duration=3650d",
        # So low that the larger queries must be split.
        "--query.max-samples=4000",
    ]
    command = [tool("prometheus"), *flags]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("Server is ready" in line for line in process.stderr)
            yield f"http://127.0.0.1:{port}/prom"
        finally:
            process.kill()


def write_series(url, series):
    """Each is a name, labels, and values by Unix time."""
    body = b"".join(_field(1, _encoded(*each)) for each in series)
    # Snappy's block format, with one literal.
    snappy = _varint(len(body)) + b"\xfc" + struct.pack("<I", len(body) - 1) + body
    reply = urllib3.request("POST", f"{url}/api/v1/write", body=snappy)
    assert reply.status == 204, reply.data


def _encoded(name, labels, values):
    pairs = sorted((labels | {"__name__": name}).items())
    parts = [_field(1, _field(1, k.encode()) + _field(2, v.encode())) for k, v in pairs]
    for second, value in values.items():
        parts.append(_field(2, struct.pack("<BdB", 0x09, value, 0x10) + _varint(second * 1000)))
    return b"".join(parts)


def _field(tag, body):
    return bytes([tag << 3 | 2]) + _varint(len(body)) + body


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
