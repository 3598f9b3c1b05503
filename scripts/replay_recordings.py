#!/usr/bin/env python3
"""Replays Config Connector's recorded HTTP logs on a running emulator, and prints where the replies differ.

Usage: scripts/replay_recordings.py EMULATOR_URL LOG...
"""

import json
import re
import sys
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

EXCHANGE = re.compile(r"^(GET|POST|PATCH|DELETE) https://(\S+)\n(.*?)^(\d{3}) [^\n]*\n(.*)", re.DOTALL | re.MULTILINE)
# What differs in every run: operation ids and times.
VOLATILE = re.compile(r"(?<=operations/)[^\"]+|\d{4}-\d\d-\d\dT[\d:.]+Z")
NOT_EMULATED = re.compile(r"/conversations\b")


def body_of(part: str) -> str:
    start = re.search(r"^\{", part, re.MULTILINE)
    return part[start.start() :].strip() if start else ""


def send(method: str, url: str, body: str) -> tuple[int, str]:
    request = urllib.request.Request(url, body.encode() or None, method=method)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def differences(recorded: Any, emulated: Any, path: str) -> Iterator[str]:
    if isinstance(recorded, dict) and isinstance(emulated, dict):
        for key in sorted(recorded.keys() | emulated.keys()):
            yield from differences(recorded.get(key), emulated.get(key), f"{path}.{key}")
    elif recorded != emulated:
        yield f"{path}: recorded {recorded}, emulated {emulated}"


def replay(emulator: str, log: Path, project: str) -> Iterator[str]:
    """Yields the verdict on each exchange."""
    number = json.loads(send("GET", f"{emulator}/v3/projects/{project}", "")[1])["name"].removeprefix("projects/")
    text = log.read_text(encoding="utf-8").replace("${projectId}", project).replace("${projectNumber}", number)
    # The logs hold a placeholder where Google picked a session's id, so the emulator is asked for that one.
    text = text.replace("${uniqueId}", "x").replace("/sessions?", "/sessions?sessionId=session-x&")
    for exchange in filter(None, map(EXCHANGE.search, text.split("\n---\n"))):
        method, url, request, recorded_code, reply = exchange.groups()
        if NOT_EMULATED.search(url) or not url.startswith("discoveryengine"):
            yield "not emulated"
            continue
        code, emulated = send(method, f"{emulator}/{url}", body_of(request))
        bodies = [json.loads(VOLATILE.sub("_", body_of(body) or "{}")) for body in (reply, emulated)]
        found = list(differences(bodies[0], bodies[1], ""))
        for difference in found:
            print(f"{log.name}: {method} {url.split('?')[0].rsplit('/', 1)[-1]} {difference}")
        yield "other status" if code != int(recorded_code) else "other body" if found else "same"


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    verdicts: Counter[str] = Counter()
    for index, log in enumerate(sys.argv[2:]):
        verdicts.update(replay(sys.argv[1], Path(log), f"replay-{index}"))
    print(dict(verdicts))


if __name__ == "__main__":
    main()
