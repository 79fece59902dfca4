"""Signs in from a kubeconfig, with the Kubernetes client's support for exec plugins and TLS."""

import logging
import os
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import ConfigException, kube_config

from kube_sunset.model.errors import BadInputError, UnreachableError

_loader: Any = kube_config  # it has no type annotations

# The endpoint, its connections, and what gives the Authorization header.
SignIn = tuple[str, urllib3.PoolManager, Callable[[], str | None]]


def sign_in_from_files(kubeconfig: Path | None, context: str | None) -> SignIn:
    wanted = str(kubeconfig or os.environ.get("KUBECONFIG") or Path.home() / ".kube" / "config")
    paths = [Path(path).expanduser() for path in wanted.split(os.pathsep) if path]
    settings = _blank_settings()
    with _explaining(wanted), TemporaryDirectory() as folder:
        if not any(path.exists() for path in paths):
            raise BadInputError(
                f"there is no kubeconfig at {wanted}; name one with --kubeconfig, "
                "or a dump with --snapshot"
            )
        files = {p: c for p in paths if p.exists() and (c := yaml.safe_load(p.read_bytes()))}
        # kubectl follows the first file that sets a current context, and the client the last.
        current = (content.get("current-context") for content in files.values())
        context = context or next(filter(None, current), None)
        known = [each["name"] for c in files.values() for each in c.get("contexts") or ()]
        if context not in known:
            problem = f"has no context {context!r}" if context else "sets no current context"
            choices = ", ".join(map(repr, known[:10])) or "none"
            raise BadInputError(f"{wanted} {problem}; for --context it has {choices}")
        merged = os.pathsep.join(map(str, files))
        _loader.load_kube_config(
            merged, context, settings, persist_config=False, temp_file_path=folder
        )
        return _signed_in(settings)


def sign_in_from_dict(config: dict[str, Any]) -> SignIn:
    settings = _blank_settings()
    with _explaining("the kubeconfig"), TemporaryDirectory() as folder:
        _loader.load_kube_config_from_dict(
            config, None, settings, persist_config=False, temp_file_path=folder
        )
        return _signed_in(settings)


def _blank_settings() -> Any:
    settings = Configuration()
    settings.host = ""  # the client's default is localhost
    return settings


def _signed_in(settings: Any) -> SignIn:
    if not settings.host:
        raise ConfigException("its cluster has no server")

    def authorization() -> str | None:
        with _explaining("the kubeconfig"):  # an expired token makes the plugin run again
            header: str | None = settings.auth_settings().get("BearerToken", {}).get("value")
        return header

    if not settings.verify_ssl:  # the kubeconfig asks for that, and kubectl says nothing either
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    pool = RESTClientObject(settings).pool_manager
    _hold_keys_in_memory(pool.connection_pool_kw)
    return settings.host, pool, authorization


def _hold_keys_in_memory(options: dict[str, Any]) -> None:
    """The client copies a kubeconfig's keys to files, which a killed process would leave behind."""
    context = urllib3.util.create_urllib3_context(cert_reqs=options["cert_reqs"])
    # Python 3.13 turns this on, and the authorities of older EKS clusters fail it.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    authority, certificate, key = map(options.pop, ("ca_certs", "cert_file", "key_file"))
    try:
        if authority:
            context.load_verify_locations(authority)
        else:
            context.load_default_certs()
        if certificate:
            context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise ConfigException(
            "a certificate or key is not plain PEM, or the key is not that certificate's"
        ) from None
    options["ssl_context"] = context


class _Complaints(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.module == "kube_config":
            self.messages.append(" ".join(record.getMessage().split()))


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    """The client only logs a plugin's failure, and would go on with no credentials."""
    complaints = _Complaints()
    logging.root.addHandler(complaints)
    try:
        yield
    except yaml.YAMLError as error:  # its text quotes the file, which holds secrets
        mark = getattr(error, "problem_mark", None)
        line = f" in line {mark.line + 1}" if mark else ""
        raise BadInputError(f"{name} is not valid YAML{line}") from None
    except (ConfigException, OSError) as error:
        raise BadInputError(f"{name}: {' '.join(str(error).split())}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise BadInputError(f"{name} is not laid out as a kubeconfig") from None
    finally:
        logging.root.removeHandler(complaints)
    if complaints.messages:
        raise UnreachableError(f"the credential plugin of {name} failed: {complaints.messages[0]}")
