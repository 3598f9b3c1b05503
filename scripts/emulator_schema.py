#!/usr/bin/env python3
"""Derives the emulator's table of field names, types and enums from Google's discovery document.

Usage: scripts/emulator_schema.py discoveryengine.v1alpha.json > src/emulator/discovery.json
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

PREFIX = "GoogleCloudDiscoveryengineV1alpha"
REQUESTS = [
    "AnswerQueryRequest",
    "BatchUpdateUserLicensesRequest",
    "ImportDocumentsRequest",
    "ProvisionProjectRequest",
    "SearchRequest",
    "StreamAssistRequest",
]
COLLECTIONS = Path(__file__).parent.parent / "src/emulator/collections.rs"

Schema = dict[str, Any]


def type_of(field: Schema, pending: list[str]) -> str:
    """One word for a field's type: []T, {}T, enum:A,B, a message's name, or a scalar."""
    if "$ref" in field:
        pending.append(field["$ref"])
        return str(field["$ref"]).removeprefix(PREFIX)
    if "items" in field:
        return "[]" + type_of(field["items"], pending)
    if "additionalProperties" in field:
        return "{}" + type_of(field["additionalProperties"], pending)
    if "enum" in field:
        return "enum:" + ",".join(field["enum"])
    return "int64" if field.get("format") == "int64" else str(field["type"])


def derive(schemas: dict[str, Schema]) -> dict[str, dict[str, str]]:
    table: dict[str, dict[str, str]] = {}
    served = re.findall(r'message: "(\w+)"', COLLECTIONS.read_text(encoding="utf-8"))
    # The collections of other services are not in this document.
    pending = [PREFIX + root for root in served + REQUESTS if PREFIX + root in schemas]
    while pending:
        name = pending.pop()
        if name.removeprefix(PREFIX) not in table:
            table[name.removeprefix(PREFIX)] = {
                # Google ignores what a request says in an output-only field, so its inside is not needed.
                key: "output:" + type_of(field, []) if field.get("readOnly") else type_of(field, pending)
                for key, field in schemas[name].get("properties", {}).items()
            }
    return table


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    table = derive(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))["schemas"])
    print(json.dumps(table, indent=1, sort_keys=True))


if __name__ == "__main__":
    main()
