import java.util.stream.IntStream;

class Traps {
    static void run() {
        int n = Data.N;
        int[] out = new int[n], bins = new int[4 * 32 * 64], count = new int[4];
        float[] a = new float[n], b = new float[n];
        double[] column = new double[n];
        int[][] cells = IntStream.range(0, 320).mapToObj(row -> Data.between(30, 0, 100)).toArray(int[][]::new);
        Data.show("records", () -> records(Data.between(n, 0, 1000000)));
        Data.show("winnerUsedTwice", () -> winnerUsedTwice(Data.floats(n), Data.floats(n), a), a);
        Data.show("movingStart", () -> movingStart(50, 40, Data.between(2000, -6, 3), out), out);
        Data.show("rowsIntoBins", () -> rowsIntoBins(Data.bytes(90), Data.ints(90 * 32 * 64), bins, count), bins, count);
        Data.show("oneRowTwice", () -> oneRowTwice(20, 30, cells), (Object) cells);
        Data.show("equalOnceRegrouped", () -> equalOnceRegrouped(Data.ints(n), Data.ints(n), Data.ints(n), Data.ints(n), out), out);
        Data.show("stepFromAnEarlyReturn", () -> stepFromAnEarlyReturn(0.25f, out), out);
        Data.show("wholePartOfANegativeFraction", () -> wholePartOfANegativeFraction(Data.between(n, 0, n), Data.floats(n), a), a);
        Data.show("wholeQuotients", () -> wholeQuotients(49, out, column), out, column);
        Data.show("zeroLessZero", () -> zeroLessZero(0, 0, a, b), a, b);
        Data.show("twoWaysOut", () -> twoWaysOut(5, 8) + " " + twoWaysOut(3003, 2000));
    }

    // runs: anywhere
    static int records(int[] a) {
        int most = -1, count = 0;
        for (int value : a)
            if (value > most) {
                most = value;
                count++;
            }
        return count;
    }

    // runs: anywhere
    static float winnerUsedTwice(float[] t, float[] c, float[] square) {
        float best = 1e30f, x = 0, xx = 0;
        for (int i = 0; i < t.length; i++)
            if (t[i] < best) {
                best = t[i];
                x = c[i] * 2 + 1;
                xx = x * x;
            }
        square[0] = xx;
        return x;
    }

    // runs: anywhere
    static void movingStart(int n, int m, int[] a, int[] out) {
        for (int i = 0; i < n; i++) {
            int last = 0;
            for (int r = 0; r < m; r++)
                for (int j = last; j <= r; j++) {
                    out[i * m + r] += a[i * m + j];
                    if (a[i * m + j] > 0) last = j + 1;
                }
        }
    }

    // runs: anywhere
    static void rowsIntoBins(byte[] kind, int[] x, int[] bins, int[] count) {
        for (int i = 0; i < kind.length; i++) {
            int k = kind[i] & 3;
            count[k]++;
            for (int j = 0; j < 32; j++) {
                int s = 0;
                for (int t = 0; t < 64; t++) {
                    s = s * 3 + x[(i * 32 + j) * 64 + t];
                    bins[(k * 32 + j) * 64 + t] += s;
                }
            }
        }
    }

    // runs: somehow
    static void oneRowTwice(int n, int m, int[][] row) {
        for (int b = 0; b < n; b++)
            for (int r = 0; r < 16; r++)
                for (int s = 0; s < 16; s++)
                    for (int j = 0; j < m; j++) {
                        row[b * 16 + r][j] += row[b * 16 + s][0] >> 3;
                        if (row[b * 16 + r][j] > 2000) break;
                    }
    }

    // runs: anywhere
    static void equalOnceRegrouped(int[] a, int[] b, int[] c, int[] d, int[] out) {
        for (int i = 0; i < out.length; i++)
            out[i] = ((a[i] + b[i] + c[i] + d[i]) >> 2) + (((a[i] + b[i]) + (c[i] + d[i])) >> 2) + a[i] + b[i];
    }

    static float firstOfTwo(float y) {
        for (int k = 0; k < 2; k++) if (y != 0) return 1 / y;
        return 1;
    }

    // runs: anywhere
    static int stepFromAnEarlyReturn(float y, int[] out) {
        int sum = 0;
        for (int i = 0; i < out.length; i++) {
            out[i] = sum;
            sum += (int) firstOfTwo(y);
        }
        return sum;
    }

    // runs: on the CPU
    static void wholePartOfANegativeFraction(int[] to, float[] a, float[] out) {
        for (int i = 0; i < to.length; i++) out[to[i]] = (int) -a[i];
    }

    // runs: anywhere
    static void wholeQuotients(int width, int[] row, double[] column) {
        for (int i = 0; i < row.length; i++) {
            double share = (double) i / width;
            row[i] = (int) (share * 2);
            column[i] = i - width * Math.floor((i + 49.0) / width);
        }
    }

    // runs: anywhere
    static void zeroLessZero(int k, float x, float[] a, float[] b) {
        for (int i = 0; i < a.length; i++) {
            float whole = 0, size = 0;
            whole -= k;
            size -= Math.abs(x);
            a[i] = whole;
            b[i] = size;
        }
    }

    // runs: anywhere
    static int twoWaysOut(int n, int most) {
        int total = 1;
        for (int tile = 2; tile < n; tile += 7)
            for (int i = tile; i < (tile + 7 < n ? tile + 7 : n); i++)
                for (int k = 0; k < most && k <= i; k++) total += 1;
        return total;
    }
}
