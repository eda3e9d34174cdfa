import java.util.stream.IntStream;

class Rows {
    static void run() {
        float[][] ragged = IntStream.range(0, 300).mapToObj(row -> Data.floats(row)).toArray(float[][]::new);
        float[][] shared = Data.rows(300, 101), holed = Data.rows(300, 101), even = Data.rows(300, 101);
        shared[200] = shared[7];
        holed[150] = null;
        float[] totals = new float[300];
        Data.show("ragged", () -> ragged(ragged, totals), ragged, totals);
        Data.show("skipsNull", () -> skipsNull(holed), (Object) holed);
        for (float[][] rows : new float[][][] {even, shared, holed, ragged}) Data.show("scale", () -> scale(rows, 101), (Object) rows);
        for (float[] row : new float[][] {Data.floats(101), even[120]}) Data.show("subtract", () -> subtract(even, row), (Object) even);
    }

    // runs: somehow
    static void ragged(float[][] rows, float[] totals) {
        for (int r = 0; r < rows.length; r++) {
            float[] row = rows[r];
            for (int c = 0; c < row.length; c++) totals[r] += row[c] *= 3;
        }
    }

    // runs: on the CPU
    static void skipsNull(float[][] rows) {
        for (float[] row : rows) {
            if (row == null) continue;
            for (int c = 0; c < row.length; c++) row[c] += c;
        }
    }

    // runs: anywhere, or falls back
    static void scale(float[][] rows, int width) {
        for (int r = 0; r < rows.length; r++)
            for (int c = 0; c < width; c++) rows[r][c] = rows[r][c] * 2 + r;
    }

    // runs: anywhere
    static void subtract(float[][] rows, float[] row) {
        for (int r = 0; r < rows.length; r++)
            for (int c = 0; c < row.length; c++) rows[r][c] -= row[c];
    }
}
