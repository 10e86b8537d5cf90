#!/usr/bin/env python3
"""Keep a node under all the load that it takes, and see whether what it holds levels off. See docs/performance.md.

Linux only. Exits with status 1 if a request fails, an answer is wrong, or something keeps growing.
"""

import argparse
import http.client
import json
import random
import re
import statistics
import sys
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from services import Node, node

# What a table keeps must be short beside the run, so that its later two thirds are a steady state.
SCHEMA = """
CREATE TABLE logs () WITH (retention = '{kept} seconds');
CREATE TABLE orders () WITH (retention = '{kept} seconds', dedupe_key = 'id', dedupe_window = '{kept} seconds');
CREATE TABLE notes () WITH (retention = '{kept} seconds');
CREATE TABLE totals (account bigint, n bigint, PRIMARY KEY (account)) WITH (aggregate = 'sum(n)', history = '{kept} seconds')"""
VIEW = "CREATE MATERIALIZED VIEW by_service AS SELECT service, count(*) AS n, sketch(duration_ms) AS latency FROM logs GROUP BY 1"
RECENT = "timestamp > now() - interval '30 seconds'"
QUERIES = [
    "SELECT date_trunc('second', timestamp), level, count(*) FROM logs WHERE bytes > {n} GROUP BY 1, 2",
    "SELECT * FROM logs WHERE level = 'error' AND bytes > {n} ORDER BY timestamp DESC LIMIT 100",
    "SELECT * FROM logs WHERE trace_id = '{n:032x}'",
    f"SELECT count(*) FROM logs WHERE {RECENT} AND search(message, 'order {{n}}')",
    f"SELECT count(*) FROM logs WHERE {RECENT} AND message ~ '{{n}}\\d took'",
    f"SELECT user_id, count(*) FROM logs WHERE {RECENT} GROUP BY 1 ORDER BY 2 DESC LIMIT 10",
    f"SELECT n, count(*) FROM logs JOIN totals ON account = user_id WHERE {RECENT} AND bytes < {{n}} GROUP BY 1",
    "SELECT * FROM by_service",
    "SELECT * FROM totals WHERE account = {n}",
]
# Each request has another text in its place, so that ids never repeat.
STAMP = b"################"
LOG_ROWS, ORDER_ROWS, TOTAL_ROWS = 10_000, 500, 2_000
# The last third of the run may be this much above the middle one, and a count that is small by SLACK more.
GROWTH, SLACK = 1.2, 5


def logs(seed: int) -> bytes:
    draw = random.Random(seed)
    return "".join(
        f'{{"level":"{"error" if draw.random() < 0.02 else "info"}","service":"service-{draw.randrange(12)}",'
        f'"user_id":{draw.randrange(200_000)},"trace_id":"{draw.getrandbits(64):016x}{STAMP.decode()}",'
        f'"bytes":{draw.randrange(50_000)},"duration_ms":{draw.expovariate(0.05):.2f},"attrs":{{"a{draw.randrange(50)}":1}},'
        f'"message":"order {draw.randrange(10**6)} took {draw.randrange(9)} tries"}}\n'
        for _ in range(LOG_ROWS)
    ).encode()


class Load:
    """The clients. Every request has a connection of its own, so that what one leaves behind adds up."""

    def __init__(self, port: int) -> None:
        self.port, self.bodies = port, [logs(seed) for seed in range(8)]
        self.counts: Counter[str] = Counter()
        self.lock, self.ended = threading.Lock(), threading.Event()

    def count(self, what: str, n: int = 1) -> None:
        with self.lock:
            self.counts[what] += n

    def call(self, path: str, body: bytes | None = None) -> bytes:
        while True:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
                connection.request("GET" if body is None else "POST", path, body)
                reply = connection.getresponse()
                text = reply.read()
            if reply.status == http.HTTPStatus.OK:
                return text
            if reply.status != http.HTTPStatus.SERVICE_UNAVAILABLE:
                raise RuntimeError(f"{path} with {(body or b'')[:200]!r}: {reply.status} {text!r}")
            self.count("503s")
            time.sleep(float(reply.headers["Retry-After"]))

    def sql(self, text: str) -> Any:
        return json.loads(self.call("/api/v1/query", json.dumps({"sql": text}).encode())).get("rows")

    def send(self, table: str, body: bytes) -> int:
        accepted: int = json.loads(self.call(f"/api/v1/tables/{table}/events", body))["accepted"]
        self.count(table, accepted)
        return accepted

    def send_logs(self) -> None:
        self.send("logs", random.choice(self.bodies).replace(STAMP, uuid.uuid4().hex[-16:].encode()))

    def send_orders_twice(self) -> None:
        batch = uuid.uuid4().hex
        body = "".join(f'{{"id":"{batch}-{i}"}}\n' for i in range(ORDER_ROWS)).encode()
        if (accepted := (self.send("orders", body), self.send("orders", body))) != (ORDER_ROWS, 0):
            raise RuntimeError(f"a batch of {ORDER_ROWS} ids and its repeat stored {accepted}")

    def send_note(self) -> None:
        self.send("notes", b'{"kind":%d}' % random.randrange(100))

    def add_to_totals(self) -> None:
        first = random.randrange(200_000 - TOTAL_ROWS)
        self.sql(f"INSERT INTO totals SELECT {first} + i, 1 FROM generate_series(1, {TOTAL_ROWS}) AS i")
        self.count("totals", TOTAL_ROWS)

    def query(self) -> None:
        self.sql(random.choice(QUERIES).format(n=random.randrange(50_000)))
        self.count("queries")

    def change(self) -> None:
        self.sql(f"DELETE FROM notes WHERE kind = {random.randrange(100)}")
        self.sql("CREATE MATERIALIZED VIEW by_kind AS SELECT kind, count(*) AS n FROM notes GROUP BY 1")
        self.sql("DROP MATERIALIZED VIEW by_kind")
        self.count("deletes and views")

    def give_up(self) -> None:
        """Leave a tail and a long query in the middle."""
        endless = json.dumps({"sql": "SELECT * FROM logs"})
        for method, path, body in (("GET", "/api/v1/tables/notes/tail", None), ("POST", "/api/v1/query", endless)):
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
                connection.request(method, path, body)
                connection.getresponse().read(100)
            self.count("abandoned")

    def repeat(self, act: Callable[[], None], pause: float) -> None:
        try:
            while not self.ended.wait(pause):
                act()
        finally:
            self.ended.set()


def size_of(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.stat().st_size
    return 0


def sample(load: Load, served: Node) -> dict[str, float]:
    metrics, data = load.call("/metrics").decode(), served.log.parent / "data"
    files = [path for path in (data / "store").rglob("*") if path.is_file()]

    def total(name: str) -> float:
        values = re.findall(rf"^{name}(?:{{.*}})? (\S+)$", metrics, re.MULTILINE)
        if not values:
            raise RuntimeError(f"there is no metric {name}")
        return sum(map(float, values))

    if total("varve_job_failures_total") > 0:
        raise RuntimeError(f"a job has failed:\n{served.log.read_text()[-2000:]}")
    return {
        "resident MB": total("process_resident_memory_bytes") / 1e6,
        "heap MB": total("go_memstats_heap_alloc_bytes") / 1e6,
        "goroutines": total("go_goroutines"),
        "open files": total("process_open_fds"),
        "fragments": total("varve_table_fragments"),
        "files in the store": len(files),
        "store MB": sum(map(size_of, files)) / 1e6,
        "catalog MB": sum(map(size_of, data.glob("catalog.db*"))) / 1e6,
    }


def report(samples: list[dict[str, float]]) -> list[str]:
    """Print each measure by thirds of the run, and return those that have not levelled off."""
    growing, third = [], len(samples) // 3
    print(f"{'mean of the':20}{'first':>10}{'middle':>10}{'last third':>12}{'peak':>10}")
    for name in samples[0]:
        values = [one[name] for one in samples]
        first, middle, last = (statistics.fmean(values[i * third : (i + 1) * third]) for i in range(3))
        print(f"{name:20}{first:10.0f}{middle:10.0f}{last:12.0f}{max(values):10.0f}")
        if last > middle * GROWTH + SLACK:
            growing.append(f"{name} keeps growing")
    return growing


def main(args: argparse.Namespace) -> None:
    seconds = 60 * args.minutes
    with node(args.varve, "--memory", args.memory) as served:
        load = Load(served.port)
        load.sql(SCHEMA.format(kept=round(seconds / 15)))
        load.send_logs()
        load.send_note()
        load.sql(VIEW)
        time.sleep(2)  # until jobs have run, and so have metrics
        clients = [
            (load.send_logs, 0), (load.send_logs, 0), (load.send_orders_twice, 0.2), (load.send_note, 0.02),
            (load.add_to_totals, 0.2), (load.query, 0.2), (load.query, 0.2), (load.change, 10), (load.give_up, 2),
        ]  # fmt: skip
        samples, ends = [], time.monotonic() + seconds
        with ThreadPoolExecutor(len(clients)) as pool:
            running = [pool.submit(load.repeat, act, pause) for act, pause in clients]
            try:
                while time.monotonic() < ends and not load.ended.wait(seconds / 360):
                    samples.append(sample(load, served))
                    if len(samples) % 12 == 0:
                        print(", ".join(f"{name} {value:.0f}" for name, value in samples[-1].items()), flush=True)
            finally:
                load.ended.set()
            for client in running:
                client.result()
        print(", ".join(f"{what} {n:,}" for what, n in sorted(load.counts.items())))
        problems = report(samples)
        # The view outlives the rows that it counted.
        for table, counter in (("logs", "by_service"), ("totals", "totals")):
            if (stored := int(load.sql(f"SELECT sum(n) FROM {counter}")[0][0])) != load.counts[table]:
                problems.append(f"{counter} has counted {stored} of {load.counts[table]}")
        # A merge that has lost to expiry leaves an orphan until the next sweep.
        findings = [row for row in load.sql("CALL varve.verify()") if row[1] not in ("ok", "skipped")]
        print(f"orphans {sum(row[1] == 'orphaned' for row in findings)}")
        problems += [f"verify finds {row}" for row in findings if row[1] != "orphaned"]
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--varve", type=Path, default=Path("bin/varve"))
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--memory", default="1GiB")
    main(parser.parse_args())
