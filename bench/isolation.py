#!/usr/bin/env python3
"""Time one tenant's small queries on an idle node, and while another floods it with writes and heavy queries. See docs/performance.md.

Linux only. Exits with status 1 if an answer is wrong, a request fails, or a part of the flood makes no progress.
"""

import argparse
import gc
import http.client
import json
import multiprocessing
import os
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from instruments import EVENTS, metric, percentile
from services import node

START = 1_796_083_200  # 2026-12-01
LOAD_ROWS = 25_000  # in one request

SMALL = {
    "last 15 minutes by level": "SELECT level, count(*) FROM logs WHERE timestamp >= '2026-12-01 23:45' GROUP BY 1 ORDER BY 1",
    "latest errors": "SELECT * FROM logs WHERE level = 'error' ORDER BY timestamp DESC, trace_id LIMIT 20",
    "one trace": f"SELECT * FROM logs WHERE trace_id = '{7:032x}'",
    "a day by service": "SELECT service, count(*), sum(bytes) FROM logs GROUP BY 1 ORDER BY 1",
}
HEAVY = [
    "SELECT trace_id, count(*) FROM logs GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
    "SELECT route, percentile_cont(0.99) WITHIN GROUP (ORDER BY duration_ms) FROM logs GROUP BY 1",
    r"SELECT count(*) FROM logs WHERE message || trace_id ~ '\d+7 .*[a-f]{5}'",
    "SELECT user_id, count(DISTINCT message) FROM logs GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
]


def events(first: int, count: int, total: int) -> bytes:
    """Some of the rows of a day of logs."""
    draw = random.Random(first)
    return "".join(
        f'{{"timestamp":{START * 1000 + i * 86_400_000 // total},"level":"{"error" if draw.random() < 0.02 else "info"}",'
        f'"service":"service-{draw.randrange(12)}","route":"/api/{draw.randrange(200)}","user_id":{draw.randrange(200_000)},'
        f'"trace_id":"{i if i == 7 else draw.getrandbits(128):032x}","bytes":{draw.randrange(50_000)},'
        f'"duration_ms":{draw.expovariate(0.05):.2f},"message":"order {draw.randrange(10**6)} took {draw.randrange(9)} tries"}}\n'
        for i in range(first, first + count)
    ).encode()


class Client:
    """One connection, which is kept open."""

    def __init__(self, port: int, token: str = "") -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def send(self, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        self.connection.request("GET" if body is None else "POST", path, body, self.headers)
        reply = self.connection.getresponse()
        return reply.status, reply.read()

    def call(self, path: str, body: bytes | None = None) -> bytes:
        status, answer = self.send(path, body)
        if status != 200:
            raise RuntimeError(f"{path}: {status} {answer[:300]!r}")
        return answer

    def post(self, path: str, **members: object) -> Any:
        return json.loads(self.call(path, json.dumps(members).encode()))


def query(sql: str) -> tuple[str, bytes]:
    return "/api/v1/query", json.dumps({"sql": sql, "cache": False}).encode()


def flood(port: int, token: str, writers: int, readers: int, pipe: Connection) -> None:
    """Send requests that are made beforehand, each connection as fast as it is answered, until the pipe says to stop."""
    os.nice(19)  # its machine would be another
    done: Counter[str] = Counter()

    def repeat(kind: str, worth: int, path: str, body: bytes) -> None:
        client = Client(port, token)
        while not pipe.poll():
            status, answer = client.send(path, body)
            if status == 503:
                time.sleep(0.1)
            elif status != 200:
                raise RuntimeError(f"the flood's {kind}: {status} {answer[:300]!r}")
            done.update({kind: worth} if status == 200 else {"refusals": 1})

    # A large request is encoded by itself and a small one within a shared commit, so there are both.
    sizes = [(10_000, 300)[i % 2] for i in range(writers)]
    loops = [("events", size, "/api/v1/tables/flood/events", events(0, size, size)) for size in sizes]
    loops += [("queries", 1, *query(HEAVY[i % len(HEAVY)])) for i in range(readers)]
    with ThreadPoolExecutor(len(loops)) as pool:
        began, running = time.monotonic(), [pool.submit(repeat, *loop) for loop in loops]
    for future in running:
        future.result()
    pipe.send({kind: count / (time.monotonic() - began) for kind, count in done.items()})


@dataclass
class Phase:
    times: dict[str, list[float]]  # in ms, by query
    cores: float  # that the server used
    collections: float  # of garbage, a second


def probe(client: Client, monitor: Client, answers: dict[str, Any], seconds: float, pause: float) -> Phase:
    """Ask the small queries in turn, with a random pause before each so as not to fall in step with the server."""

    def totals() -> tuple[float, float]:
        page = monitor.call("/metrics").decode()
        return metric(page, "process_cpu_seconds_total"), metric(page, "go_gc_duration_seconds_count")

    requests = {name: query(sql) for name, sql in SMALL.items()}
    times: dict[str, list[float]] = {name: [] for name in SMALL}
    draw, before, began = random.Random(1), totals(), time.monotonic()
    while time.monotonic() - began < seconds:
        for name, request in requests.items():
            time.sleep(draw.uniform(0, 2 * pause))
            asked = time.perf_counter()
            answer = client.call(*request)
            times[name].append(1000 * (time.perf_counter() - asked))
            if json.loads(answer)["rows"] != answers[name]:
                raise RuntimeError(f"WRONG {name}: {answer[:300]!r}")
    cores, collections = ((b - a) / (time.monotonic() - began) for a, b in zip(before, totals()))
    return Phase(times, cores, collections)


def report(idle: Phase, flooded: Phase) -> None:
    print("| Query | Idle p50 | Idle p99 | Flooded p50 | Flooded p99 | Ratio of p99 |\n|---|---:|---:|---:|---:|---:|")
    for name in [*SMALL, "all"]:
        samples = [phase.times.get(name) or list(chain(*phase.times.values())) for phase in (idle, flooded)]
        cells = [percentile(times, share) for times in samples for share in (0.5, 0.99)]
        print(f"| {name} | {' | '.join(f'{ms:.2f} ms' for ms in cells)} | {cells[3] / cells[1]:.1f} |")
    for label, phase in ("Idle", idle), ("Flooded", flooded):
        count = sum(map(len, phase.times.values()))
        print(f"{label}: {count:,} queries; the server used {phase.cores:.2f} cores, and collected garbage {phase.collections:.1f} times a second.")


def load(client: Client, rows: int) -> None:
    for first in range(0, rows, LOAD_ROWS):
        client.call(EVENTS, events(first, min(LOAD_ROWS, rows - first), rows))
    client.call(*query("VACUUM"))


def main(args: argparse.Namespace) -> None:
    with node(args.varve) as server:
        secret = Client(server.port).post("/api/v1/tokens", scopes=["operator"])["secret"]
        operator, tokens = Client(server.port, secret), {}
        for tenant, settings, rows in ("quiet", {}, args.quiet_rows), ("loud", args.loud, args.loud_rows):
            operator.post("/api/v1/tenants", name=tenant, **settings)
            tokens[tenant] = operator.post("/api/v1/tokens", tenant=tenant, scopes=["admin"])["secret"]
            load(Client(server.port, tokens[tenant]), rows)
        quiet = Client(server.port, tokens["quiet"])
        answers = {name: json.loads(quiet.call(*query(sql)))["rows"] for name, sql in SMALL.items()}
        if not all(answers.values()) or sum(row[1] for row in answers["a day by service"]) != args.quiet_rows:
            raise RuntimeError(f"WRONG answers: {answers}")
        gc.disable()

        def measure(warm_up: float) -> Phase:
            probe(quiet, operator, answers, warm_up, args.pause / 1000)
            return probe(quiet, operator, answers, args.seconds, args.pause / 1000)

        idle = measure(args.seconds / 10)
        near, far = multiprocessing.Pipe()
        sender = multiprocessing.Process(target=flood, args=(server.port, tokens["loud"], args.writers, args.readers, far), daemon=True)
        sender.start()
        far.close()
        flooded = measure(args.seconds / 10)
        near.send("stop")
        rates = Counter(near.recv())
        report(idle, flooded)
        print(f"The flood, a second: {rates['events']:,.0f} events, {rates['queries']:.1f} queries, {rates['refusals']:.1f} refusals.")
        if args.writers and not rates["events"] or args.readers and not rates["queries"]:
            raise RuntimeError("a part of the flood made no progress")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--varve", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=40, help="of each phase")
    parser.add_argument("--pause", type=float, default=5, help="mean ms between the small queries")
    parser.add_argument("--quiet-rows", type=int, default=200_000)
    parser.add_argument("--loud-rows", type=int, default=1_000_000, help="that the heavy queries read")
    parser.add_argument("--writers", type=int, default=8, help="connections of the flood that write")
    parser.add_argument("--readers", type=int, default=8, help="and that query")
    parser.add_argument("--loud", type=json.loads, default={}, metavar="JSON", help='settings of its tenant, such as {"priority": "low"}')
    try:
        main(parser.parse_args())
    except (RuntimeError, EOFError) as error:
        sys.exit(str(error) or "the flood failed")
