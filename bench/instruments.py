"""What the benchmarks share: requests to a server on loopback, and readings of clocks, metrics and processes. Linux only."""

import http.client
import json
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import IO

CORES = len(os.sched_getaffinity(0))
BATCH_BYTES = 16 << 20
JSON, NDJSON = "application/json", "application/x-ndjson"
EVENTS = "/api/v1/tables/logs/events"


class Refusal(RuntimeError):
    """A reply that is not a 200."""

    def __init__(self, path: str, status: int, body: bytes) -> None:
        super().__init__(f"{path}: {status}: {body.decode()}")
        self.body = body


def call(port: int, method: str, path: str, body: bytes = b"", content_type: str = "application/stream+json", token: str = "") -> bytes:
    """Make a request on a connection of its own."""
    headers = {"Content-Type": content_type} | ({"Authorization": f"Bearer {token}"} if token else {})
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        if response.status != 200:
            raise Refusal(path, response.status, response.read())
        return response.read()


def post(port: int, path: str, members: dict[str, object], token: str = "") -> bytes:
    return call(port, "POST", path, json.dumps(members).encode(), JSON, token)


def ask(port: int, sql: str, token: str = "", **members: object) -> bytes:
    """Return Varve's reply to a query undecoded, so that a caller can time the server alone."""
    return post(port, "/api/v1/query", {"sql": sql} | members, token)


def send_file(data: Path, send: Callable[[bytes], object]) -> None:
    """Send a file in batches of whole lines, one for each core at a time."""

    def send_from(offset: int) -> None:
        """Send the lines that start in (offset, offset + BATCH_BYTES], and the file's first."""
        with data.open("rb") as file:
            file.seek(offset)
            if offset:
                file.readline()
            send(file.read(offset + BATCH_BYTES - file.tell()) + file.readline())

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(send_from, range(0, data.stat().st_size, BATCH_BYTES)))


def send_stream(port: int, source: IO[bytes], size: int, connections: int, until: int | None = None) -> int:
    """Send a stream to the table logs in requests of about a size, to its end or past an offset. Return the number of lines."""
    turn = threading.Lock()

    def sender(_: int) -> int:
        lines = 0
        while True:
            with turn:
                batch = source.read(size) + source.readline() if until is None or source.tell() < until else b""
            if not batch:
                return lines
            call(port, "POST", EVENTS, batch, NDJSON)
            lines += batch.count(b"\n")

    with ThreadPoolExecutor(connections) as pool:
        return sum(pool.map(sender, range(connections)))


def scrape(port: int, token: str = "") -> str:
    return call(port, "GET", "/metrics", token=token).decode()


def metric(page: str, name: str, first_label: str = "") -> float:
    """Return the sum of a metric's series, or of those with a first label such as kind="put". It is 0 until there is one."""
    labels = rf"{{{re.escape(first_label)}.*}}" if first_label else r"(?:{.*})?"
    return sum(map(float, re.findall(rf"^{name}{labels} (\S+)$", page, re.MULTILINE)))


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(int(share * len(values)), len(values) - 1)]


def cpu_seconds(pid: int | str) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")  # user + system


def peak_rss(pid: int) -> int:
    """Return the most bytes that a process has had in memory."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def expect(what: str, got: int, want: int) -> None:
    if got != want:
        sys.exit(f"WRONG {what}: {got}, want {want}")
