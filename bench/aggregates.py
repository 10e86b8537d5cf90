#!/usr/bin/env python3
"""Measure aggregate tables and rollups, beside PostgreSQL and ClickHouse. See docs/performance.md.

Linux only. Exits with status 1 if any answer is wrong.
"""

import argparse
import http.client
import json
import math
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
from cliffs import median_ms, sql, started
from instruments import CORES, call, expect, percentile, timed
from services import postgres_server

from bench import ClickHouse, Varve

COUNTRIES = [f"{a}{b}" for a in "ABCDE" for b in "FGHIJKLMNO"]
BATCH_ROWS = 200_000
COLUMNS = "publisher,country,clicks,cost"
POINT = "SELECT clicks FROM stats{} WHERE publisher = {} AND country = '{}';"


@dataclass
class Store:
    """A table of totals by publisher and country, with a view of them by country."""

    name: str
    update: Callable[[Path], object]
    point: Callable[[int, str], object]
    totals: Callable[[], tuple[int, int]]  # of clicks, in the table and in the view
    connections: int = CORES


def write_batches(folder: Path, keys: int, updates: int) -> tuple[list[Path], list[Path]]:
    """Write each key once, and then updates of random keys. Every row has one click."""
    rng, paths = random.Random(1), []
    order = list(range(keys))
    rng.shuffle(order)
    order += [rng.randrange(keys) for _ in range(updates)]
    costs = [f"{rng.randrange(100_000) / 10_000:.4f}" for _ in range(1009)]
    for start in range(0, len(order), BATCH_ROWS):
        rows = (f"{k // 50},{COUNTRIES[k % 50]},1,{costs[k % 1009]}\n" for k in order[start : start + BATCH_ROWS])
        paths.append(folder / f"{start}.csv")
        paths[-1].write_text(COLUMNS + "\n" + "".join(rows))
    return paths[: keys // BATCH_ROWS], paths[keys // BATCH_ROWS :]


@contextmanager
def varve_store(program: Path) -> Iterator[Store]:
    with started(Varve, program) as varve, closing(http.client.HTTPConnection("127.0.0.1", varve.port)) as connection:

        def ask(text: str) -> list[list[int]]:
            connection.request("POST", "/api/v1/query", json.dumps({"sql": text, "cache": False, "rollups": False}).encode())
            rows: list[list[int]] = json.load(connection.getresponse())["rows"]
            return rows

        ask("""CREATE TABLE stats (publisher bigint, country text, clicks bigint, cost numeric(18,6),
                 PRIMARY KEY (publisher, country)) WITH (aggregate = 'sum(clicks), sum(cost)');
               CREATE MATERIALIZED VIEW by_country AS
                 SELECT country, sum(clicks) AS clicks, sum(cost) AS cost FROM stats GROUP BY 1""")
        yield Store(
            "Varve",
            lambda path: call(varve.port, "POST", "/api/v1/tables/stats/events", path.read_bytes(), "text/csv"),
            lambda publisher, country: ask(POINT.format("", publisher, country))[0],
            lambda: (ask("SELECT sum(clicks) FROM stats")[0][0], ask("SELECT sum(clicks) FROM by_country")[0][0]),
        )


@contextmanager
def clickhouse_store(library: Path) -> Iterator[Store]:
    """The embedded engine takes one statement at a time, so its look-ups fall between batches, which are not timed."""
    with started(ClickHouse, library) as engine, ThreadPoolExecutor(1) as turn:

        def ask(text: str) -> int:
            rows = engine.decode(sql(text), engine.execute(sql(text)))
            return int(rows[0]["clicks"]) if rows else 0

        summing = "ENGINE = SummingMergeTree ORDER BY {} SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;"
        values = "country LowCardinality(String), clicks Int64, cost Decimal(18, 6)"
        ask(f"CREATE TABLE stats (publisher Int64, {values}) " + summing.format("(publisher, country)"))
        ask(f"CREATE TABLE by_country ({values}) " + summing.format("country"))
        ask("""CREATE MATERIALIZED VIEW feed TO by_country AS
               SELECT country, sum(clicks) AS clicks, sum(cost) AS cost FROM stats GROUP BY country;""")
        yield Store(
            "ClickHouse",
            lambda path: turn.submit(ask, f"INSERT INTO stats FROM INFILE '{path}' FORMAT CSVWithNames;").result(),
            lambda publisher, country: turn.submit(timed, lambda: ask(POINT.format(" FINAL", publisher, country))).result(),
            lambda: (ask("SELECT sum(clicks) AS clicks FROM stats;"), ask("SELECT sum(clicks) AS clicks FROM by_country;")),
            connections=1,
        )


POSTGRES_OPTIONS = "-c shared_buffers=2GB -c work_mem=256MB -c max_wal_size=8GB"
UPSERT = """
WITH totals AS (
  INSERT INTO stats SELECT publisher, country, sum(clicks), sum(cost) FROM batch GROUP BY 1, 2 ORDER BY 1, 2
  ON CONFLICT (publisher, country) DO UPDATE SET clicks = stats.clicks + excluded.clicks, cost = stats.cost + excluded.cost
)
INSERT INTO by_country SELECT country, sum(clicks), sum(cost) FROM batch GROUP BY 1
ON CONFLICT (country) DO UPDATE SET clicks = by_country.clicks + excluded.clicks, cost = by_country.cost + excluded.cost
"""


@contextmanager
def postgres_store(programs: Path) -> Iterator[Store]:
    """One writer, since the upserts of two would wait for each other's rows."""
    with postgres_server(programs, POSTGRES_OPTIONS) as url, psycopg.connect(url) as writer, psycopg.connect(url, autocommit=True) as reader:
        writer.execute("""
            CREATE TABLE stats (publisher bigint, country text, clicks bigint, cost numeric(18,6), PRIMARY KEY (publisher, country));
            CREATE TABLE by_country (country text PRIMARY KEY, clicks numeric, cost numeric);
            CREATE TEMPORARY TABLE batch (LIKE stats) ON COMMIT DELETE ROWS""")

        def update(path: Path) -> None:
            with writer.cursor().copy("COPY batch FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(path.read_bytes())
            writer.execute(UPSERT)
            writer.commit()

        def ask(text: str) -> int:
            return int(reader.execute(text.encode()).fetchall()[0][0])

        yield Store(
            "PostgreSQL",
            update,
            lambda publisher, country: ask(POINT.format("", publisher, country)),
            lambda: (ask("SELECT sum(clicks) FROM stats"), ask("SELECT sum(clicks) FROM by_country")),
            connections=1,
        )


def update_and_look(store: Store, keys: int, batches: list[Path], seconds: float, pace: float) -> int:
    """Update for a time, or until the batches run out, at up to some rows a second, with look-ups going on. Return the rows sent."""
    rng, taken, began = random.Random(2), [], time.perf_counter()

    def update(number: int) -> int:
        time.sleep(max(began + number * BATCH_ROWS / pace - time.perf_counter(), 0))
        if time.perf_counter() - began >= seconds:
            return 0
        store.update(batches[number])
        return BATCH_ROWS

    with ThreadPoolExecutor(store.connections) as pool:
        updates = [pool.submit(update, number) for number in range(len(batches))]
        while not all(one.done() for one in updates):
            key, asked = rng.randrange(keys), time.perf_counter()
            own = store.point(key // 50, COUNTRIES[key % 50])
            taken.append(1000 * (own if isinstance(own, float) else time.perf_counter() - asked))
            time.sleep(0.01)
        sent, elapsed = sum(one.result() for one in updates), time.perf_counter() - began
    print(
        f"  {sent / elapsed:,.0f} updates/s{'' if pace == math.inf else ', paced'}; {len(taken)} look-ups meanwhile,",
        f"p50 {statistics.median(taken):.2f} ms, p99 {percentile(taken, 0.99):.2f} ms",
        flush=True,
    )
    return sent


def measure(store: Store, keys: int, first: list[Path], later: list[Path], seconds: float) -> None:
    """Load the keys, and then update them: at a million rows a second if the store can, and as fast as it can."""
    with ThreadPoolExecutor(store.connections) as pool:
        print(f"{store.name}: {keys / timed(lambda: list(pool.map(store.update, first))):,.0f} new keys/s")
    half = len(later) // 2
    sent = update_and_look(store, keys, later[:half], seconds, 1e6) + update_and_look(store, keys, later[half:], seconds, math.inf)
    for total in store.totals():
        expect(f"clicks in {store.name}", total, keys + sent)


def updates(args: argparse.Namespace) -> None:
    """Row updates into a table with one view, and look-ups of single keys meanwhile."""
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        first, later = write_batches(Path(scratch), args.keys, args.updates)
        for open_store, program in [(varve_store, args.varve), (clickhouse_store, args.clickhouse), (postgres_store, args.postgres)]:
            if program:
                with open_store(program) as store:
                    measure(store, args.keys, first, later, args.seconds)


ROLLUP = """CREATE MATERIALIZED VIEW per_hour AS SELECT time_bucket('1 hour', timestamp) AS hour, service, level,
  count(*) AS n, sum(ms) AS total, count(ms) AS timed, sketch(ms) AS latency FROM logs GROUP BY 1, 2, 3"""
PANEL = """SELECT floor(extract(epoch FROM timestamp) / 21600) * 21600 AS time, service, count(*) AS n,
  count(*) FILTER (WHERE level = 'error') AS errors, {}
  FROM logs WHERE timestamp BETWEEN '2026-11-01T03:17:09Z' AND '2026-12-01T03:17:09Z' GROUP BY 1, 2 ORDER BY 1, 2"""
PANELS = {"mean": PANEL.format("round(avg(ms)) AS ms"), "p99": PANEL.format("approx_percentile(ms, 0.99) AS ms")}


def dashboard(args: argparse.Namespace) -> None:
    """Panels over 30 days, whose ends lie inside buckets, with a rollup and without."""
    with started(Varve, args.varve) as varve:
        step = 31 * 86400 / args.rows
        varve.execute(sql("CREATE TABLE logs ()"))
        for start in range(0, args.rows, 1_000_000):
            varve.execute(
                sql(f"""INSERT INTO logs (timestamp, service, level, ms)
                SELECT to_timestamp(1793491200 + i * {step}::float8), 'service-' || floor(12 * random()),
                  CASE WHEN random() < 0.03 THEN 'error' ELSE 'info' END, round(exp(7 * random())::float8 * 100) / 100
                FROM generate_series({start}, {min(start + 1_000_000, args.rows) - 1}) i""")
            )
        varve.compact()
        queries = {name: sql(text) for name, text in PANELS.items()}
        before = {name: (varve.decode(query, varve.execute(query)), median_ms(varve, query)) for name, query in queries.items()}
        print(f"{args.rows:,} events. Filling the rollup took {timed(lambda: varve.execute(sql(ROLLUP))):.1f} s.")
        varve.compact()
        for name, query in queries.items():
            (want, without), got = before[name], varve.decode(query, varve.execute(query))
            if got != want:
                sys.exit(f"WRONG: the rollup changes the answer for {name}")
            with_rollup = median_ms(varve, query)
            print(f"{name}: {without:.1f} ms without the rollup and {with_rollup:.1f} ms with it, {without / with_rollup:.1f} times as fast")


def ingest(args: argparse.Namespace) -> None:
    """The CPU to load and compact logs, with a rollup and without, in turns."""
    view = """CREATE MATERIALIZED VIEW per_minute AS SELECT time_bucket('1 minute', timestamp) AS minute, service, level,
      count(*) AS n, sketch(duration_ms) AS latency FROM logs GROUP BY 1, 2, 3"""
    seconds: dict[str, list[float]] = {"SELECT 1": [], view: []}
    for _ in range(args.runs):
        for statement, taken in seconds.items():
            with started(Varve, args.varve) as varve:
                varve.execute(sql("CREATE TABLE logs (); " + statement))
                varve.ingest(args.data)
                varve.compact()
                taken.append(varve.cpu_seconds())
    without, with_rollup = (statistics.median(taken) for taken in seconds.values())
    print(f"CPU: {without:.1f} s without the rollup and {with_rollup:.1f} s with it, {100 * (with_rollup / without - 1):.0f}% more.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--varve", type=Path, required=True, metavar="PATH")
    cases = parser.add_subparsers(required=True)
    case = cases.add_parser("updates", help=updates.__doc__)
    case.add_argument("--clickhouse", type=Path, metavar="PATH")
    case.add_argument("--postgres", type=Path, metavar="DIR", help="folder of PostgreSQL's programs")
    case.add_argument("--keys", type=int, default=10_000_000, help=f"a multiple of {BATCH_ROWS}")
    case.add_argument("--updates", type=int, default=40_000_000, help="likewise")
    case.add_argument("--seconds", type=float, default=20, help="longest that updates are sent for")
    case.set_defaults(run=updates)
    case = cases.add_parser("dashboard", help=dashboard.__doc__)
    case.add_argument("--rows", type=int, default=50_000_000)
    case.set_defaults(run=dashboard)
    case = cases.add_parser("ingest", help=ingest.__doc__)
    case.add_argument("data", type=Path, help="NDJSON file written by genlogs")
    case.add_argument("--runs", type=int, default=3)
    case.set_defaults(run=ingest)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
