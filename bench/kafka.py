#!/usr/bin/env python3
"""Measure intake from Kafka and with deduplication, against plain intake over HTTP. See docs/performance.md.

Linux only. Exits with status 1 if any answer is wrong.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from instruments import EVENTS, ask, call, expect, metric, scrape, send_file
from services import Node, kafka_broker, node, postgres_server, psql

TARGET = 0.7


def write_with_ids(source: Path, target: Path, rows: int | None) -> int:
    """Copy some events, giving each a random UUID, and return how many."""
    rng, count = random.Random(1), 0
    with source.open("rb") as lines, target.open("wb") as out:
        for line in islice(lines, rows):
            count += 1
            out.write(b'{"id":"%s",%s' % (str(uuid.UUID(int=rng.getrandbits(128))).encode(), line[1:]))
    return count


class Bench:
    """Each case is a new writer on a new catalog and store, and gives the seconds until all events are stored, and the writer's CPU."""

    def __init__(self, program: Path, data: Path, rows: int, postgres: str, broker: str) -> None:
        self.program, self.data, self.rows, self.postgres, self.broker = program, data, rows, postgres, broker

    @contextmanager
    def writer(self, *flags: str) -> Iterator[Node]:
        name = f"s{uuid.uuid4().hex}"
        psql(self.postgres, f"CREATE SCHEMA {name}")
        os.sync()  # so that no case waits for what an earlier one wrote
        location = ["--catalog", f"{self.postgres}?search_path={name}", "--store", "store", "--roles", "writer,reader"]
        with node(self.program, *location, *flags) as writer:
            yield writer
            expect("events", json.loads(ask(writer.port, "SELECT count(*) FROM logs"))["rows"][0][0], self.rows)

    def kafka_flags(self) -> list[str]:
        return ["--kafka-brokers", self.broker, "--kafka-group", uuid.uuid4().hex]

    def send(self, writer: Node) -> None:
        send_file(self.data, lambda batch: call(writer.port, "POST", EVENTS, batch))

    def finish(self, writer: Node, began: float) -> tuple[float, float]:
        while metric(scrape(writer.port), "varve_ingest_events_total") < self.rows:
            if time.perf_counter() - began > 600:
                raise RuntimeError(f"the events were not stored:\n{writer.log.read_text()}")
            time.sleep(0.1)
        return time.perf_counter() - began, metric(scrape(writer.port), "process_cpu_seconds_total")

    def http(self, options: str = "") -> tuple[float, float]:
        with self.writer() as writer:
            ask(writer.port, f"CREATE TABLE logs () {options}")
            began = time.perf_counter()
            self.send(writer)
            return self.finish(writer, began)

    def topic(self) -> tuple[float, float]:
        """The time includes joining the group."""
        with self.writer(*self.kafka_flags(), "--kafka-topic", "logs=logs") as writer:
            return self.finish(writer, time.perf_counter())

    def buffered(self) -> tuple[float, float]:
        with self.writer(*self.kafka_flags(), "--kafka-buffer", uuid.uuid4().hex, "--kafka-buffer-partitions", "8") as writer:
            while "varve_kafka_lag{" not in scrape(writer.port):
                time.sleep(0.05)
            began = time.perf_counter()
            self.send(writer)
            return self.finish(writer, began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="NDJSON file written by genlogs")
    parser.add_argument("--varve", type=Path, required=True, metavar="PATH")
    parser.add_argument("--produce", type=Path, required=True, metavar="PATH", help="bench/produce, built")
    parser.add_argument("--rows", type=int, help="how many of the file's events (default: all)")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="kafka-bench-") as scratch, postgres_server() as postgres, kafka_broker() as broker:
        data = Path(scratch) / "logs.ndjson"
        bench = Bench(args.varve, data, write_with_ids(args.data, data, args.rows), postgres, broker)
        with data.open("rb") as lines:
            subprocess.run([args.produce, "-broker", broker, "-topic", "logs"], stdin=lines, check=True)
        cases: dict[str, tuple[Callable[[], tuple[float, float]], str]] = {
            "HTTP": (bench.http, ""),
            "Kafka topic": (bench.topic, f"{TARGET:.0%}"),
            "HTTP, deduplicated": (lambda: bench.http("WITH (dedupe_key = 'id')"), f"{TARGET:.0%}"),
            "HTTP, buffered, until stored": (bench.buffered, ""),
        }
        runs = [{name: case() for name, (case, _) in cases.items()} for _ in range(args.runs)]
        print(f"{bench.rows:,} events, {data.stat().st_size / 1e6:,.0f} MB; medians of {args.runs}\n")
    print("| Intake | Events a second | Of HTTP's rate | Target | Writer's CPU |\n|---|---:|---:|---:|---:|")
    plain = statistics.median(run["HTTP"][0] for run in runs)
    for name, (_, target) in cases.items():
        seconds, cpu = (statistics.median(run[name][i] for run in runs) for i in (0, 1))
        print(f"| {name} | {bench.rows / seconds:,.0f} | {plain / seconds:.0%} | {target} | {cpu:.1f} s |")


if __name__ == "__main__":
    main()
