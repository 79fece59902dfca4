"""Compile the C kernel. Hatchling calls this for every wheel; it also runs as a script.

KUBE_SUNSET_TARGET names another platform in Zig's terms, such as aarch64-linux-gnu.2.28.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent / "shared" / "kube_sunset"
LIBRARY = PACKAGE / "scheduler" / "kernel" / "libkernel.so"


def compile_kernel(library: Path) -> None:
    target = os.environ.get("KUBE_SUNSET_TARGET")
    command = [sys.executable, "-m", "ziglang", "cc", "-std=c11", "-O3", "-s", "-shared", "-fPIC"]
    # Fused multiply-add would round scores differently from one processor to the next.
    command += ["-mcpu=baseline", "-ffp-contract=off", "-fvisibility=hidden", "-Wall", "-Werror"]
    command += ["-target", target] if target else []
    command += [f"-I{LIBRARY.parent}", *map(str, sorted(PACKAGE.rglob("*.c"))), "-lm"]
    # A running process may have the old library mapped, so it is replaced and not overwritten.
    with tempfile.TemporaryDirectory(dir=library.parent) as folder:
        built = Path(folder) / library.name
        subprocess.run([*command, "-o", str(built)], check=True)
        built.replace(library)


if __name__ == "__main__":
    compile_kernel(Path(sys.argv[1]) if sys.argv[1:] else LIBRARY)
else:
    from hatchling.builders.hooks.plugin.interface import BuildHookInterface

    class KernelHook(BuildHookInterface):
        def initialize(self, version: str, build_data: dict) -> None:
            compile_kernel(LIBRARY)
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["artifacts"].append(LIBRARY.name)
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{platform}"
