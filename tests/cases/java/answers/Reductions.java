class Reductions {
    static void run() {
        int n = Data.N;
        int[] x = Data.ints(n), y = new int[n], bins = Data.ints(256);
        for (int[] each : new int[][] {x, {}}) Data.show("total", () -> total(each));
        Data.show("orderedTotal", () -> orderedTotal(Data.floats(n)));
        Data.show("runningTotal", () -> runningTotal(x, y), y);
        for (int length : new int[] {n, n + 1}) Data.show("alternating", () -> alternating(Data.ints(length)));
        Data.show("hash", () -> hash(Data.bytes(n)));
        Data.show("firstSmallest", () -> firstSmallest(Data.between(n, 0, 50)));
        float[] late = Data.floats(n), first = Data.floats(n), zeros = Data.floats(n, -1, 0);
        late[5] = late[15000] = first[0] = Float.NaN;
        zeros[9] = -0f;
        zeros[15000] = 0;
        for (float[] each : new float[][] {late, first, zeros}) Data.show("largest", () -> largest(each));
        Data.show("truncatingTotal", () -> truncatingTotal(Data.floats(n, -0.5f, 0.5f)));
        Data.show("countValues", () -> countValues(Data.bytes(n), bins), bins);
    }

    // runs: anywhere
    static long total(int[] x) {
        long sum = 7;
        for (int value : x) sum += value;
        return sum;
    }

    // runs: in order
    static float orderedTotal(float[] x) {
        float sum = 0;
        for (float value : x) sum += value;
        return sum;
    }

    // runs: anywhere
    static int runningTotal(int[] x, int[] y) {
        int sum = 0;
        for (int i = 0; i < x.length; i++) y[i] = sum += x[i];
        return sum;
    }

    // runs: in order
    static int alternating(int[] x) {
        int sum = 0;
        for (int value : x) sum = value - sum;
        return sum;
    }

    // runs: in order
    static int hash(byte[] x) {
        int h = 5381;
        for (byte value : x) h = h * 33 + value;
        return h;
    }

    // runs: anywhere
    static int firstSmallest(int[] x) {
        int at = 0, least = x[0];
        for (int i = 1; i < x.length; i++)
            if (x[i] < least) {
                least = x[i];
                at = i;
            }
        return at;
    }

    // runs: anywhere
    static float largest(float[] x) {
        float top = x[0];
        for (int i = 1; i < x.length; i++) top = x[i] > top ? x[i] : top;
        return top;
    }

    // runs: in order
    static int truncatingTotal(float[] x) {
        int sum = 0;
        for (float value : x) sum += 10 * value;
        return sum;
    }

    // runs: anywhere
    static void countValues(byte[] x, int[] bins) {
        for (byte value : x) bins[value & 255] += 2;
    }
}
