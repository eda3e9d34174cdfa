import java.util.Arrays;

class Shapes {
    static void run() {
        int n = Data.N;
        int[] x = Data.ints(n), y = new int[n], step = new int[1001], rounds = Data.between(1100, 0, 100);
        int[][] a = new int[131][260];
        double[] infinite = new double[n];
        Arrays.fill(infinite, Double.POSITIVE_INFINITY);
        rounds[1050] = 70000;
        Data.show("twoUpdates", () -> twoUpdates(x));
        Data.show("allInfinite", () -> allInfinite(infinite));
        Data.show("mustNotFuse", () -> mustNotFuse(1001, y, step), y, step);
        Data.show("oddStartInclusiveEnd", () -> oddStartInclusiveEnd(130, 259, a), (Object) a);
        for (int[] size : new int[][] {{-10, -20}, {0, 20}, {7, 1}}) Data.show("emptyRanges", () -> emptyRanges(size[0], size[1], step), step);
        Data.show("pastTwoBillion", () -> pastTwoBillion(66000));
        Data.show("earlyReturn", () -> earlyReturn(x, y), y);
        Data.show("longInnerLoop", () -> longInnerLoop(rounds, y), y);
    }

    // runs: anywhere
    static int twoUpdates(int[] x) {
        int count = 2;
        for (int value : x) {
            count += 1;
            if (value > 100) count += 1;
        }
        return count;
    }

    // runs: in order
    static double allInfinite(double[] x) {
        double least = Double.POSITIVE_INFINITY;
        for (double value : x) least = Math.min(least, value);
        return least;
    }

    // runs: anywhere
    static void mustNotFuse(int n, int[] built, int[] step) {
        for (int i = 0; i < n; i++)
            for (int k = 0; k < i; k++) built[i] += k & 3;
        for (int i = 0; i < n - 1; i++) step[i] = built[i + 1] - built[i];
    }

    // runs: anywhere
    static void oddStartInclusiveEnd(int h, int w, int[][] a) {
        for (int y = 3; y <= h; y += 2)
            for (int x = 1; x <= w; x++) a[y][x] += 5;
    }

    // runs: somehow, or falls back
    static int emptyRanges(int h, int w, int[] touched) {
        int count = 0;
        for (int y = 0; y < h; y++)
            for (int x = 0; x < w; x++) {
                count++;
                touched[0] = 1;
            }
        return count;
    }

    // runs: anywhere
    static long pastTwoBillion(int n) {
        long count = 0;
        for (int y = 0; y < n; y++)
            for (int x = 0; x < n; x++) count += (x ^ y) & 1;
        return count;
    }

    static int signedScale(int v) {
        int sign = v / 128 != 0 ? 1 : -1;
        if ((v & 1) != 0) return 2 * sign;
        return 3 * sign;
    }

    // runs: anywhere
    static void earlyReturn(int[] x, int[] y) {
        for (int i = 0; i < x.length; i++) y[i] = signedScale(x[i]);
    }

    // runs: anywhere
    static void longInnerLoop(int[] rounds, int[] y) {
        for (int i = 0; i < rounds.length; i++) {
            int v = 0;
            for (int k = 0; k < rounds[i]; k++) v = (v * 3 + k) % 10007;
            y[i] = v;
        }
    }
}
