import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;

/** Uses a server through JDBC as an application would. TestJDBC makes the tables and gives the address. */
public class CheckJdbc {
    static final Instant PLACED = Instant.parse("2026-01-02T03:04:05.000006Z");

    public static void main(String[] args) throws SQLException {
        try (Connection conn = DriverManager.getConnection(args[0])) {
            expect(conn.isValid(0), true);
            metadata(conn);
            writeAndRead(conn);
            changedResult(conn);
            fetchInParts(conn);
        }
    }

    static void expect(Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    static String spell(ResultSet rows, String... columns) throws SQLException {
        StringJoiner all = new StringJoiner("; ");
        while (rows.next()) {
            StringJoiner row = new StringJoiner(" ");
            for (String column : columns) {
                row.add(rows.getString(column));
            }
            all.add(row.toString());
        }
        return all.toString();
    }

    static void metadata(Connection conn) throws SQLException {
        DatabaseMetaData meta = conn.getMetaData();
        expect(meta.getDatabaseMajorVersion(), 18);
        expect(meta.getMaxTableNameLength(), 63);
        expect(conn.getCatalog() + " " + conn.getSchema(), "default public");
        expect(conn.getTransactionIsolation(), Connection.TRANSACTION_READ_COMMITTED);
        expect(spell(meta.getCatalogs(), "TABLE_CAT"), "default");
        expect(spell(meta.getSchemas(), "TABLE_SCHEM"), "information_schema; pg_catalog; public; varve");
        expect(spell(meta.getTables("default", "public", "%", null), "TABLE_NAME", "TABLE_TYPE"), "logs TABLE; orders TABLE; failures VIEW");
        expect(spell(meta.getColumns(null, "public", "orders", "%"), "COLUMN_NAME", "TYPE_NAME", "COLUMN_SIZE", "IS_NULLABLE"),
                "id int4 10 NO; item varchar 20 YES; price numeric 10 YES; placed timestamptz 35 YES");
        expect(spell(meta.getTypeInfo(), "TYPE_NAME").contains("jsonb"), true);
        expect(spell(meta.getImportedKeys(null, "public", "orders"), "FK_NAME"), "");
        expect(spell(meta.getFunctions(null, "public", "%"), "FUNCTION_NAME"), "");
        expect(spell(meta.getPrimaryKeys(null, "public", "orders"), "PK_NAME"), "");
        expect(spell(meta.getIndexInfo(null, "public", "orders", false, true), "INDEX_NAME"), "");
    }

    static void writeAndRead(Connection conn) throws SQLException {
        try (PreparedStatement insert = conn.prepareStatement("INSERT INTO orders VALUES (?, ?, ?, ?)")) {
            for (int id = 0; id < 8; id++) {
                insert.setInt(1, id);
                insert.setString(2, "tea");
                insert.setBigDecimal(3, new BigDecimal("10.50"));
                insert.setTimestamp(4, Timestamp.from(PLACED));
                insert.addBatch();
            }
            expect(Arrays.stream(insert.executeBatch()).sum(), 8);
        }
        String sql = "SELECT id, price, placed, placed::timestamp, ARRAY[id, 1], item::text, '{}'::jsonb FROM orders WHERE id = ? AND placed = ?";
        try (PreparedStatement select = conn.prepareStatement(sql)) {
            for (int id = 0; id < 8; id++) { // from the fifth use on, results are binary
                select.setInt(1, id);
                select.setObject(2, PLACED.atOffset(ZoneOffset.ofHours(2)));
                ResultSet row = select.executeQuery();
                expect(row.next(), true);
                expect(row.getInt(1), id);
                expect(row.getBigDecimal(2), new BigDecimal("10.50"));
                expect(row.getTimestamp(3).toInstant(), PLACED);
                expect(row.getObject(4, LocalDateTime.class), LocalDateTime.ofInstant(PLACED, ZoneId.systemDefault()));
                expect(Arrays.toString((Long[]) row.getArray(5).getArray()), "[" + id + ", 1]");
                expect(row.getObject(6) + " " + row.getObject(7), "tea {}");
            }
        }
    }

    /** The driver prepares again, unseen, when a field of a statement that it has cached becomes mixed. */
    static void changedResult(Connection conn) throws SQLException {
        try (PreparedStatement select = conn.prepareStatement("SELECT http.status AS s FROM logs WHERE service = 'pay'")) {
            for (int use = 0; use < 9; use++) {
                if (use == 7) {
                    conn.createStatement().execute("INSERT INTO logs (\"http.status\") VALUES (true)");
                }
                expect(spell(select.executeQuery(), "s"), "500");
            }
        }
    }

    static void fetchInParts(Connection conn) throws SQLException {
        conn.setAutoCommit(false);
        conn.setReadOnly(true);
        conn.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
        try (Statement statement = conn.createStatement()) {
            statement.setFetchSize(100);
            ResultSet rows = statement.executeQuery("SELECT * FROM generate_series(1, 1000000000000)");
            for (long n = 1; n <= 1050; n++) {
                expect(rows.next() && rows.getLong(1) == n, true);
            }
        }
        conn.commit();
    }
}
