"""Stands in for the AWS CLI, which takes a second to start, and checks requests as it does."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import botocore.session
import jmespath
from botocore import xform_name
from botocore.exceptions import ClientError
from botocore.validate import validate_parameters


@cache
def model(service):
    return botocore.session.get_session().get_service_model(service)


def operation(service, action):
    names = {xform_name(name, "-"): name for name in model(service).operation_names}
    return model(service).operation_model(names[action])


class AwsCli:
    """Subclasses define `reply(service, action, request)`, which may raise a `ClientError`."""

    # The actions that this CLI is too old for.
    lacks = ()

    def paste(self, *lines):
        """Run the lines as if pasted into a shell, which does not stop at an error."""
        (calls, asking), (hearing, answers) = os.pipe(), os.pipe()
        aws = f"""aws() {{
          local text
          printf '%s\\0' "${{@//$'\\n'/ }}" >&{asking}; echo >&{asking}
          IFS= read -r -d '' text <&{hearing} || return
          [[ $text == 0* ]] || return 254
          [[ $text == 0 ]] || printf '%s\\n' "${{text:1}}"
        }}"""

        def serve():
            with os.fdopen(calls) as asked, os.fdopen(answers, "w") as out:
                for line in asked:
                    text = self._answer(*line.split("\0")[:-1])
                    out.write("1\0" if text is None else f"0{text}\0")
                    out.flush()

        with ThreadPoolExecutor() as pool:
            served = pool.submit(serve)
            result = subprocess.run(
                ["bash", "-c", "\n".join([aws, *lines])],
                pass_fds=(asking, hearing),
                capture_output=True,
                text=True,
            )
            os.close(asking)
            os.close(hearing)
            served.result()
        return result

    def _answer(self, service, action, *words):
        """Return what the CLI prints, or None if it fails."""
        if action in self.lacks:
            return None
        if action == "wait" or "--generate-cli-skeleton" in words:
            return ""
        pairs = iter(p for w in words for p in (w.split("=", 1) if w[:2] == "--" else [w]))
        options = dict(zip(pairs, pairs, strict=True))
        query, output = options.pop("--query", "`[]`"), options.pop("--output", "text")
        assert options.pop("--region") == "us-east-1"
        request = json.loads(options.pop("--cli-input-json", "{}"))
        shape = operation(service, action).input_shape
        names = {f"--{xform_name(name, '-')}": name for name in shape.members}
        for option, value in options.items():
            request[names[option]] = _parsed(value, shape.members[names[option]].type_name)
        # The CLI makes this token up.
        token = {"ClientToken": "t"} if action == "launch-instances" else {}
        validate_parameters(request | token, shape)
        try:
            found = jmespath.search(query, self.reply(service, action, request))
        except ClientError:
            return None
        if output == "json":
            return json.dumps(found, default=str)
        rows = found if isinstance(found, list) else [found]
        rows = rows if rows and isinstance(rows[0], list) else [rows]
        return "\n".join("\t".join(map(str, row)) for row in rows)


def _parsed(value, kind):
    if value[0] in "[{" or kind == "integer":
        return json.loads(value)
    if kind == "structure":
        return {key: int(n) for key, n in (pair.split("=") for pair in value.split(","))}
    return [value] if kind == "list" else value
