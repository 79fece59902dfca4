"""Compile the C kernel, and generate its Python bindings from api.h.

Hatchling calls this for every wheel. As a script it takes a folder for the result, and then
nothing or another compiler's command. KUBE_SUNSET_TARGET names another platform in Zig's terms,
such as aarch64-linux-gnu.2.28.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import cffi

KERNEL = Path(__file__).resolve().parent.parent / "shared/kube_sunset/scheduler/kernel"
LIBRARY, BINDINGS = "libkernel.so", "_bindings.py"
_CONTRACT = r"(?:SHAPE|INDEX)\([^)]*\)|\bNODE\b"


def zig():
    target = os.environ.get("KUBE_SUNSET_TARGET")
    command = [sys.executable, "-m", "ziglang", "cc", "-O3", "-flto", "-s", "-mcpu=baseline"]
    return command + (["-target", target] if target else [])


def compile_library(path, compiler):
    # Fused multiply-add would round scores differently from one processor to the next.
    flags = ["-std=c11", "-shared", "-fPIC", "-ffp-contract=off", "-fvisibility=hidden", "-Wall"]
    sources = sorted(KERNEL.glob("*.c"))
    subprocess.run([*compiler, *flags, "-Werror", *sources, "-lm", "-o", path], check=True)


def contracts(declarations):
    """Return each name with its shape and its range of values, as sums of names and numbers."""
    found = {}
    for declaration in declarations:
        name = re.findall(r"\w+", re.sub(rf"{_CONTRACT}|\[.*\]", "", declaration))[-1]
        shape = re.search(r"SHAPE\(([^)]*)\)", declaration)
        index = re.search(r"INDEX\(([^)]*)\)", declaration)
        values = (0, terms(index[1])) if index else None
        if re.search(r"\bNODE\b", declaration):
            values = (-1, terms("node_count"))
        found[name] = (shape and tuple(map(terms, shape[1].split(","))), values)
    return found


def terms(text):
    return tuple(int(term) if term.isdigit() else term for term in re.findall(r"\w+", text))


def generate_bindings(path):
    header = re.sub(r"/\*.*?\*/|^#[^\n]*", "", (KERNEL / "api.h").read_text(), flags=re.S | re.M)
    ffi = cffi.FFI()
    ffi.cdef(re.sub(rf"{_CONTRACT}|\bEXPORT\b", "", header))
    ffi.set_source(path.stem, None, compiler_verbose=False)
    ffi.emit_python_code(str(path))
    structs = re.findall(r"typedef struct \{([^}]*)\} (\w+);", header)
    functions = re.findall(r"EXPORT \w+ (\w+)\((.*?)\);", header, re.S)
    table = {name: contracts(body.split(";")[:-1]) for body, name in structs}
    table |= {name: contracts(re.split(r",(?![^(]*\))", each)) for name, each in functions}
    with path.open("a") as bindings:
        bindings.write(f"\nCONTRACTS = {table!r}\n")


def build(folder, compiler=()):
    # A running process may have the old library mapped, so it is replaced and not overwritten.
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        compile_library(Path(temporary, LIBRARY), compiler or zig())
        generate_bindings(Path(temporary, BINDINGS))
        for name in (LIBRARY, BINDINGS):
            Path(temporary, name).replace(folder / name)


if __name__ == "__main__":
    build(Path(sys.argv[1]) if sys.argv[1:] else KERNEL, sys.argv[2:])
else:
    from hatchling.builders.hooks.plugin.interface import BuildHookInterface

    class KernelHook(BuildHookInterface):
        def initialize(self, version: str, build_data: dict) -> None:
            build(KERNEL)
            platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
            build_data["artifacts"] += [LIBRARY, BINDINGS]
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{platform}"
