"""Connecting to a watched cluster: with a signed token on EKS, else with a stored kubeconfig."""

import yaml

from kube_sunset.aws.account import Account
from kube_sunset.aws.eks import describe_endpoint, sign_token
from kube_sunset.kube.client import Connection, connect_with_config, connect_with_token
from kube_sunset.model.errors import BadInputError
from kube_sunset.serverless.fleet import SECRET_PREFIX, Target


def connect_to(target: Target, account: Account, home: Account) -> Connection:
    """`account` is the cluster's own, and `home` holds the secrets."""
    if target.kubeconfig:
        return _connect_with_secret(home, SECRET_PREFIX + target.kubeconfig)
    endpoint = describe_endpoint(account, target.name)
    return connect_with_token(
        endpoint.url, endpoint.ca_pem, lambda: sign_token(account, target.name)
    )


def _connect_with_secret(home: Account, name: str) -> Connection:
    text = home.secret(name)
    try:
        config = yaml.safe_load(text)
        needs_program = any({"exec", "auth-provider"} & set(u["user"]) for u in config["users"])
    except (yaml.YAMLError, KeyError, TypeError):
        # The parser's own message would quote the secret.
        raise BadInputError(f"The secret {name} does not hold a kubeconfig.") from None
    if needs_program:
        raise BadInputError(
            f"The kubeconfig in {name} runs a credential plugin, which Lambda does not have. "
            "Give it a token or a client certificate."
        )
    return connect_with_config(config)
