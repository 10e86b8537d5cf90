"""Uses a server through psycopg as an application would. TestPsycopg makes the tables and gives the address."""

import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from ipaddress import ip_address

import psycopg
from psycopg.types import TypeInfo
from psycopg.types.json import Jsonb

Connection = psycopg.Connection[tuple[object, ...]]
PLACED = datetime(2026, 1, 2, 3, 4, 5, 6, UTC)


def expect(got: object, want: object) -> None:
    if got != want:
        raise AssertionError(f"got {got!r}, want {want!r}")


def values_come_back(conn: Connection) -> None:
    scalars = [True, 7, 2**40, 10**30, 0.1, Decimal("-12.340"), "é'", None, ip_address("10.0.0.1")]
    times = [PLACED, PLACED.replace(tzinfo=None), date(2026, 1, 2), timedelta(days=-1, seconds=5)]
    conn.execute("SET TimeZone = 'Asia/Tokyo'")
    for binary in (False, True):
        for value in [*scalars, *times, [1, None], [0.5], [PLACED]]:
            for query in ("SELECT %t", "SELECT %b"):
                expect(conn.execute(query, [value], binary=binary).fetchone(), (value,))
        expect(conn.execute("SELECT %s", [Jsonb({"a": [1]})], binary=binary).fetchone(), ({"a": [1]},))
    expect(str(conn.info.timezone), "Asia/Tokyo")
    info = TypeInfo.fetch(conn, "numeric")
    expect(info and (info.oid, info.array_oid), (1700, 1231))


def writes_are_transactions(conn: Connection) -> None:
    cursor = conn.cursor()
    cursor.executemany("INSERT INTO orders VALUES (%s, %s, %s, %s)", [(n, "tea", Decimal("1.25"), PLACED) for n in range(10)])
    try:
        with conn.transaction():
            conn.execute("INSERT INTO orders (id) VALUES (100)")
            conn.execute("INSERT INTO orders (id) VALUES (NULL)")
    except psycopg.errors.NotNullViolation:
        pass
    with cursor.copy("COPY orders (id, item) FROM STDIN") as copy:
        copy.write_row((10, "a\tb"))
    with cursor.copy("COPY orders (id, price) FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["int4", "numeric"])
        copy.write_row((11, Decimal("0.50")))
    conn.commit()
    conn.execute("INSERT INTO orders (id) VALUES (200)")
    conn.rollback()
    expect(conn.execute("SELECT count(*), sum(price) FROM orders").fetchone(), (12, Decimal("13.00")))
    with cursor.copy("COPY (SELECT id, item FROM orders WHERE id = 10) TO STDOUT (FORMAT binary)") as copy:
        copy.set_types(["int8", "text"])
        expect(list(copy.rows()), [(10, "a\tb")])


def statements_are_prepared(conn: Connection) -> None:
    for _ in range(8):  # psycopg prepares at the fifth use
        expect(conn.execute("SELECT ms FROM logs WHERE service = ANY(%s) LIMIT %s", [["pay"], 5]).fetchall(), [(20.0,)])
    expect(len(conn.execute("SELECT * FROM logs", prepare=True).description or []), 4)
    with psycopg.connect(sys.argv[1]) as other:
        other.execute("INSERT INTO logs (fresh) VALUES (1)")
    expect(len(conn.execute("SELECT * FROM logs", prepare=True).description or []), 5)
    with conn.cursor("named") as cursor:
        cursor.execute("SELECT * FROM generate_series(1, %s)", [250])
        expect(list(cursor), [(n + 1,) for n in range(250)])
    conn.rollback()


with psycopg.connect(sys.argv[1]) as connection:
    values_come_back(connection)
    writes_are_transactions(connection)
    statements_are_prepared(connection)
