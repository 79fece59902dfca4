"""Build a Lambda layer from uv.lock, on any host: `build.py core|analysis FOLDER`.

KUBE_SUNSET_PYTHON names another Python than the template's. The tests set it to their own, so
that they can run what was built.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON = (
    os.environ.get("KUBE_SUNSET_PYTHON")
    or re.findall(r"Runtime: python(\S+)", (ROOT / "template.yaml").read_text())[0]
)
# `make tools` installs uv for a machine that has none.
UV = shutil.which("uv") or shutil.which("uv", path=ROOT / ".tools/uv/bin")
# It installs the runtime's Python too.
SEARCH_PATH = f"{os.environ['PATH']}{os.pathsep}{ROOT / '.tools/lambda/bin'}"
CACHE = ROOT / "build/layers"

TERMINAL_ONLY = ("typer", "rich")
ANALYSIS_ONLY = ("cronsim", "highspy", "jinja2", "kubernetes", "numpy", "pyyaml")
AWS_SERVICES = {"autoscaling", "ce", "dynamodb", "ec2", "eks", "pricing", "s3", "savingsplans"}
AWS_SERVICES |= {"secretsmanager", "sns", "sqs", "sts"}
NEVER_IMPORTED = ("bin", "kubernetes/aio", "numpy/**/tests", "numpy/f2py", "**/*.pyi")


def uv(*arguments, **options):
    return subprocess.run([UV, "--quiet", *arguments], check=True, cwd=ROOT, **options)


def pins(*without):
    """Return the locked requirements with their hashes, less these and what only they need."""
    export = ["export", "--frozen", "--no-dev", "--no-emit-project", "--no-header", "--no-annotate"]
    pruned = [f"--prune={name}" for name in without]
    text = uv(*export, *pruned, stdout=subprocess.PIPE, text=True).stdout
    return set(text.replace("\\\n", "").splitlines())


def install(requirements, folder):
    platform = ["--python-version", PYTHON, "--python-platform", "x86_64-manylinux_2_28"]
    exact = ["--no-deps", "--require-hashes", "--only-binary", ":all:", "--link-mode", "copy"]
    # uv would compile for the Python that runs it, which need not be the runtime's.
    target = ["--python", sys.executable, "--target", folder, "--no-compile-bytecode"]
    listed = "\n".join(sorted(requirements))
    uv("pip", "install", *platform, *exact, *target, "-r", "-", input=listed, text=True)


def add_package(folder):
    package = folder / "kube_sunset"
    left_out = shutil.ignore_patterns("__pycache__", "cli", "*.so", "*.c", "*.h")
    shutil.copytree(ROOT / "shared/kube_sunset", package, ignore=left_out)
    zig = re.findall(r'"(ziglang==[^"]+)"', (ROOT / "pyproject.toml").read_text())[0]
    isolated = ["run", "--no-project", "--isolated", "--python", sys.executable]
    isolated += ["--with", zig, "--with", "cffi"]
    command = ["python", "tools/build_kernel.py", package / "scheduler/kernel"]
    uv(*isolated, *command, env=os.environ | {"KUBE_SUNSET_TARGET": "x86_64-linux-gnu.2.28"})


def trim(folder):
    unused = [path for pattern in NEVER_IMPORTED for path in folder.glob(pattern)]
    services = (path for path in folder.glob("botocore/data/*") if path.is_dir())
    for path in unused + [path for path in services if path.name not in AWS_SERVICES]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def precompile(folder):
    """A layer is read-only, so what is not compiled here is compiled at every cold start.

    Only the runtime's own version of Python writes its bytecode. Return whether there is one.
    """
    python = ["run", "--no-project", "--isolated", "--python", PYTHON, "python"]
    # A zip file rounds the times that the default check compares.
    options = ["-q", "-j0", "--invalidation-mode", "unchecked-hash", "-s", folder]
    try:
        uv(
            *python,
            "-m",
            "compileall",
            *options,
            "-p",
            "/opt/python",
            folder,
            env=os.environ | {"PATH": SEARCH_PATH},
        )
    except subprocess.CalledProcessError:
        print(f"Not precompiled for Python {PYTHON}: run `make tools`.", file=sys.stderr)
        return False
    return True


def add_dependencies(requirements, folder):
    """They change seldom and take long to compile, so they are kept under a hash of the inputs."""
    inputs = repr((sorted(requirements), PYTHON, Path(__file__).read_text()))
    kept = CACHE / hashlib.sha256(inputs.encode()).hexdigest()[:16]
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        fresh = Path(scratch) / "python"
        if not kept.exists():
            install(requirements, fresh)
            trim(fresh)
            if precompile(fresh):
                fresh.rename(kept)
        shutil.copytree(kept if kept.exists() else fresh, folder, dirs_exist_ok=True)


def build(layer, folder):
    if UV is None:
        sys.exit("uv is not installed. Run `make tools`, or `pip install uv`.")
    core = pins(*TERMINAL_ONLY, *ANALYSIS_ONLY)
    if layer == "core":
        # First, so that only the package is compiled here.
        add_package(folder)
        precompile(folder)
        add_dependencies(core, folder)
    else:
        add_dependencies(pins(*TERMINAL_ONLY) - core, folder)


if __name__ == "__main__":
    build(sys.argv[1], Path(sys.argv[2]).resolve() / "python")
