#!/usr/bin/env python3
"""Measure what the main benchmark's data and queries could hide. See docs/performance.md.

Linux only. Exits with status 1 if any answer is wrong.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from instruments import BATCH_BYTES, CORES, NDJSON, ask, call, expect, metric, scrape, send_stream, timed

from bench import ClickHouse, Engine, Query, Varve, read_queries

E = TypeVar("E", bound=Engine)
QUERIES = read_queries("queries.sql")


@contextmanager
def started(engine_class: type[E], program: Path) -> Iterator[E]:
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        engine = engine_class(program.resolve(), Path(scratch))
        with engine.running():
            yield engine


def sql(text: str) -> Query:
    return Query(text, {})


def median_ms(engine: Engine, query: Query) -> float:
    engine.execute(query)
    return statistics.median(1000 * timed(lambda: engine.execute(query)) for _ in range(5))


def count(engine: Engine, query: Query) -> int:
    return int(engine.decode(query, engine.execute(query))[0]["n"])


def zstd_size(path: Path) -> int:
    return len(subprocess.check_output(["zstd", "-3", "-c", path]))


def free_text(args: argparse.Namespace) -> None:
    """Lines of source code as messages: the size against zstd, and search against ClickHouse."""
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        plain, events = Path(scratch, "lines"), Path(scratch, "lines.ndjson")
        lines = [
            line
            for path in sorted(args.text.rglob(args.text_files))
            if path.is_file()
            for line in path.read_text(errors="replace").splitlines()
            if line.strip()
        ]
        plain.write_text("".join(line + "\n" for line in lines))
        with events.open("w") as out:
            for i, line in enumerate(lines):
                stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(1796083200 + i // 100))
                out.write(json.dumps({"timestamp": f"{stamp}.{i % 100:02}0000Z", "message": line}) + "\n")
        searches = {
            "rare word": ("search(message, 'quadratic')", "hasAllTokens(lower(message), 'quadratic')"),
            "common word": ("search(message, 'error')", "hasAllTokens(lower(message), 'error')"),
            "phrase": (
                "search(message, 'return nil')",
                "hasAllTokens(lower(message), 'return nil') AND hasPhrase(lower(message), 'return nil')",
            ),
            "substring": ("message ILIKE '%buffer%'", "lower(message) LIKE '%buffer%'"),
            "regex": ("message ~ 'func [A-Z]\\w+Test'", "match(message, 'func [A-Z]\\\\w+Test')"),
        }
        cells: dict[str, list[str]] = {name: [] for name in searches}
        engines: list[tuple[type[Engine], Path]] = [(Varve, args.varve), (ClickHouse, args.clickhouse)]
        sizes = []
        for side, (engine_class, program) in enumerate(engines):
            with started(engine_class, program) as engine:
                engine.ingest(events)
                engine.compact()
                expect("rows", count(engine, sql("SELECT count(*) AS n FROM logs;")), len(lines))
                sizes.append(engine.disk_bytes())
                for name, conditions in searches.items():
                    query = sql(f"SELECT count(*) AS n FROM logs WHERE {conditions[side]};")
                    cells[name].append(f"{median_ms(engine, query):.1f} ms ({count(engine, query):,} rows)")
        print(f"{len(lines):,} lines, {plain.stat().st_size / 1e6:.1f} MB. On disk: Varve {sizes[0] / 1e6:.1f} MB,")
        print(f"ClickHouse {sizes[1] / 1e6:.1f} MB, zstd -3 of the events {zstd_size(events) / 1e6:.1f} MB,")
        print(f"zstd -3 of the bare lines {zstd_size(plain) / 1e6:.1f} MB.")
        for name, (ours, theirs) in cells.items():
            print(f"{name}: Varve {ours}, ClickHouse {theirs}")


def small_requests(args: argparse.Namespace) -> None:
    """100 KB requests over 32 connections, queried as they arrive; and then a needle in any field."""
    with started(Varve, args.varve) as varve, args.data.open("rb") as data, ThreadPoolExecutor(1) as background:
        began = time.perf_counter()
        sending = background.submit(send_stream, varve.port, data, 100_000, 32)
        times: dict[str, list[float]] = {name: [] for name in ("count", "histogram", "latest", "trace_needle", "word_rare")}
        while not sending.done():
            time.sleep(0.5)
            for name, taken in times.items():
                taken.append(1000 * timed(lambda: varve.execute(QUERIES[name])))
        rows, seconds = sending.result(), time.perf_counter() - began
        expect("rows", count(varve, QUERIES["count"]), rows)
        varve.compact()
        page = scrape(varve.port)
        fresh, rewritten = metric(page, "varve_ingest_written_bytes_total"), metric(page, "varve_compaction_written_bytes_total")
        print(f"{rows / seconds:,.0f} rows/s, {varve.cpu_seconds():.1f} s of CPU, peak RSS {varve.peak_rss() / 1e6:.0f} MB.")
        print(f"Each row was written {1 + metric(page, 'varve_compaction_rows_total') / rows:.2f} times;")
        print(f"all bytes written are {1 + rewritten / fresh:.2f} times those of the fresh fragments.")
        for name, taken in times.items():
            print(f"{name} during ingest: median {statistics.median(taken):.0f} ms, most {max(taken):.0f} ms")
        for needle in ("QUETZALCOATL", "71A0173769E2021499306CA6425BA208"):
            query = sql(f"SELECT count(*) AS n FROM logs WHERE search('{needle}')")
            print(f"search('{needle}'): {median_ms(varve, query):.1f} ms ({count(varve, query)} rows)")


def scale(args: argparse.Namespace) -> None:
    """Many rows at the main file's rate, straight from the generator."""
    span = f"{24 * args.rows // 5_000_000}h"
    command = [args.genlogs, "-corpus", args.corpus, "-rows", str(args.rows), "-span", span]
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        varve = Varve(args.varve.resolve(), Path(scratch))
        with varve.running(), subprocess.Popen(command, stdout=subprocess.PIPE) as generator:
            assert generator.stdout
            send_stream(varve.port, generator.stdout, BATCH_BYTES, CORES)
            varve.compact()
            print(f"{args.rows:,} rows: {varve.cpu_seconds():.0f} s of CPU, {varve.disk_bytes() / 1e6:,.0f} MB on disk,")
            print(f"peak RSS {varve.peak_rss() / 1e6:.0f} MB while loading.")
        with varve.running():
            expect("rows", count(varve, QUERIES["count"]), args.rows)
            for name in ("trace_needle", "word_rare", "latest", "latest_filtered", "histogram", "phrase", "top_users"):
                cold = 1000 * timed(lambda: varve.execute(QUERIES[name]))
                print(f"{name}: {median_ms(varve, QUERIES[name]):.1f} ms, first run {cold:.1f} ms")
            print(f"Peak RSS {varve.peak_rss() / 1e6:.0f} MB while querying.")


def visits(first: int, last: int) -> bytes:
    """Events whose integer and text keys are all distinct, and in no order."""
    event = '{"n":%d,"user":%d,"session":"s-%016x"}\n'
    keys = ((n, n * 0x9E3779B97F4A7C15 % 2**63) for n in range(first, last))
    return "".join([event % (n, key, key) for n, key in keys]).encode()


def groups(args: argparse.Namespace) -> None:
    """A group for each row, in little memory, while a sender keeps writing to the same table."""
    rows, route, batch = args.rows, "/api/v1/tables/visits/events", 50_000
    loaded, total = f"FROM visits WHERE n < {rows}", rows * (rows - 1) // 2
    summary = "SELECT count(*) AS n, max(c) AS most, sum(s) AS total FROM ({}) g"
    grouped = {"n": rows, "most": 1, "total": total}
    cases = {
        "integer keys": (summary.format(f'SELECT count(*) c, sum(n) s {loaded} GROUP BY "user"'), grouped),
        "text keys": (summary.format(f"SELECT count(*) c, sum(n) s {loaded} GROUP BY session"), grouped),
        "count(DISTINCT)": (f"SELECT count(DISTINCT session) AS n {loaded}", {"n": rows}),
        "sort": (f"SELECT n {loaded} ORDER BY n DESC OFFSET {rows - 8} LIMIT 1", {"n": 7}),
        "join": (
            f'SELECT count(*) AS n, sum(b.n) AS total FROM visits a JOIN visits b USING ("user") WHERE b.n < {rows}',
            {"n": rows, "total": total},
        ),
    }
    os.environ.update(VARVE_MEMORY=args.memory, VARVE_MAX_QUERY_TIME="1h")
    with started(Varve, args.varve) as varve, ThreadPoolExecutor(1) as background:
        for first in range(0, rows, batch):
            call(varve.port, "POST", route, visits(first, min(first + batch, rows)), NDJSON)
        print(f"{rows:,} rows under --memory {args.memory}: peak RSS {varve.peak_rss() / 2**20:.0f} MiB while loading.")
        done = threading.Event()

        def keep_sending() -> tuple[int, float]:
            sent, slowest = 0, 0.0
            while not done.wait(0.1):
                events = visits(rows + sent, rows + sent + 5000)
                slowest = max(slowest, timed(partial(call, varve.port, "POST", route, events, NDJSON)))
                sent += 5000
            return sent, slowest

        sending = background.submit(keep_sending)
        try:
            for name, (text, want) in cases.items():
                Path(f"/proc/{varve.process.pid}/clear_refs").write_text("5")  # starts the peak anew
                began = time.perf_counter()
                reply = json.loads(ask(varve.port, text))
                for heading, got in zip(reply["columns"], reply["rows"][0], strict=True):
                    expect(f"{name}, {heading['name']}", int(got), want[heading["name"]])
                print(
                    f"{name}: {time.perf_counter() - began:.1f} s, {reply['stats']['bytes_spilled'] / 1e6:,.0f} MB spilled,",
                    f"peak RSS {varve.peak_rss() / 2**20:.0f} MiB",
                )
        finally:
            done.set()
        sent, slowest = sending.result()
        expect("rows", count(varve, sql("SELECT count(*) AS n FROM visits")), rows + sent)
        print(f"Meanwhile {sent:,} events were written; the slowest request took {1000 * slowest:.0f} ms.")


def traces(args: argparse.Namespace) -> None:
    """Spans sent as OTLP: a trace by its id alone, and searches, through Jaeger's routes."""

    def get_ms(varve: Varve, path: str) -> tuple[float, list[dict[str, list[object]]]]:
        began = time.perf_counter()
        body = call(varve.port, "GET", path)
        return 1000 * (time.perf_counter() - began), json.loads(body)["data"]

    def look_up(varve: Varve, when: str, known: list[list[str]]) -> None:
        for turn in ("each once", "each again"):
            times = []
            for trace, spans in known:
                took, found = get_ms(varve, f"/api/traces/{trace}")
                expect(f"spans of {trace}", len(found[0]["spans"]), int(spans))
                times.append(took)
            print(f"{when}, {turn}: first {times[0]:.1f} ms, median {statistics.median(times):.1f}, slowest {max(times):.1f}")

    with started(Varve, args.varve) as varve, tempfile.TemporaryFile("w+") as names:
        command = [args.genspans, "-spans", str(args.spans), "-batch", str(args.batch)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=names) as generator:
            source, turn = generator.stdout, threading.Lock()
            assert source

            def sender(_: int) -> None:
                while True:
                    with turn:
                        body = source.read(int.from_bytes(source.read(4), "big"))
                    if not body:
                        return
                    call(varve.port, "POST", "/v1/traces", body, "application/x-protobuf")

            with ThreadPoolExecutor(CORES) as pool:
                took = timed(lambda: list(pool.map(sender, range(CORES))))
        print(f"{args.spans:,} spans were generated and sent in {took:.1f} s.")
        expect("spans", count(varve, sql("SELECT count(*) AS n FROM spans")), args.spans)
        names.seek(0)
        known = [line.split() for line in names]
        random.Random(1).shuffle(known)
        look_up(varve, "While compaction catches up", known[0::2])
        varve.execute(sql("VACUUM spans"))
        varve.stop()
        varve.start()
        look_up(varve, "Compacted, after a restart", known[1::2])
        everything = "start=0&end=4000000000000000&limit=20"
        for path in (
            "/api/services",
            "/api/services/service-3/operations",
            f"/api/traces?{everything}&service=service-3",
            f"/api/traces?{everything}&service=service-3&minDuration=900ms",
            f"/api/traces?{everything}&service=service-3&tag=error:true",
            f"/api/traces?{everything}&tag=user.id:4242",
            "/api/dependencies?endTs=1796083500000&lookback=300000",
        ):
            took, found = get_ms(varve, path)
            print(f"{path.replace(everything + '&', '')}: {len(found)} in {took:.0f} ms, then {get_ms(varve, path)[0]:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--varve", type=Path, required=True, metavar="PATH")
    cases = parser.add_subparsers(required=True)
    case = cases.add_parser("free-text", help=free_text.__doc__)
    case.add_argument("text", type=Path, help="folder of text files")
    case.add_argument("--text-files", default="*.go", metavar="GLOB")
    case.add_argument("--clickhouse", type=Path, required=True, metavar="PATH")
    case.set_defaults(run=free_text)
    case = cases.add_parser("small-requests", help=small_requests.__doc__)
    case.add_argument("data", type=Path, help="NDJSON file written by genlogs")
    case.set_defaults(run=small_requests)
    case = cases.add_parser("scale", help=scale.__doc__)
    case.add_argument("genlogs", type=Path)
    case.add_argument("corpus", type=Path)
    case.add_argument("--rows", type=int, default=50_000_000)
    case.set_defaults(run=scale)
    case = cases.add_parser("groups", help=groups.__doc__)
    case.add_argument("--rows", type=int, default=100_000_000)
    case.add_argument("--memory", default="2GiB")
    case.set_defaults(run=groups)
    case = cases.add_parser("traces", help=traces.__doc__)
    case.add_argument("genspans", type=Path)
    case.add_argument("--spans", type=int, default=10_000_000)
    case.add_argument("--batch", type=int, default=8192, help="spans in a request")
    case.set_defaults(run=traces)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
