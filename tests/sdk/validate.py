"""Usage: validate.py TRANSCRIPT

Validates what the server wrote against the schema as the Python SDK ships it, with no
conversion of types. Each line of TRANSCRIPT has a protocol version, the method of the
request, and a line of the server's, with tabs between. Prints, as JSON, the faults and
the methods and notifications of each version that the transcript lacks.
"""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator, SchemaError
from mcp_types import JSONRPCError, JSONRPCResponse
from mcp_types.methods import SERVER_NOTIFICATIONS, SERVER_RESULTS
from pydantic import TypeAdapter, ValidationError


def check(model: object, text: str) -> None:
    TypeAdapter(model).validate_json(text, strict=True, by_name=False)


def validate(version: str, method: str, line: str) -> str:
    """Returns the method or notification that the line shows to be valid."""
    message = json.loads(line)
    if "method" in message:
        check(SERVER_NOTIFICATIONS[message["method"], version], line)
        return message["method"]
    if "error" in message:
        check(JSONRPCError, line)
        return "error"
    check(JSONRPCResponse, line)
    check(SERVER_RESULTS[method, version], json.dumps(message["result"]))
    for tool in message["result"].get("tools", []):
        Draft202012Validator.check_schema(tool["inputSchema"])
    return method


faults, unseen = [], {*SERVER_RESULTS, *SERVER_NOTIFICATIONS}
for entry in Path(sys.argv[1]).read_text(encoding="utf-8").removesuffix("\n").split("\n"):
    version, method, line = entry.split("\t")
    try:
        unseen.discard((validate(version, method, line), version))
    except (KeyError, SchemaError, ValidationError) as fault:
        faults.append(f"{version} {method}: {fault}")
print(json.dumps({"faults": faults, "unseen": sorted(f"{name} {of}" for name, of in unseen)}))
