class Dependences {
    static void run() {
        int n = Data.N;
        float[] x = Data.floats(n + 1), y = Data.floats(n + 1), scratch = new float[67];
        int[] a = Data.ints(2 * n), seen = new int[2 * n];
        float[][] square = Data.rows(101, 101);
        Data.show("carried", () -> carried(y), y);
        Data.show("evensFromOdds", () -> evensFromOdds(n, a), a);
        Data.show("upperHalf", () -> upperHalf(n, a), a);
        Data.show("reverse", () -> reverse(n, a), a);
        for (int h : new int[] {41, 0}) Data.show("downColumns", () -> downColumns(h, 403, y), y);
        Data.show("mirror", () -> mirror(square), (Object) square);
        for (int step : new int[] {0, 1, 17}) Data.show("shifted", () -> shifted(n, step, a), a);
        for (float[] to : new float[][] {x, y})
            for (int k : new int[] {0, 1, 2}) Data.show("mayOverlap", () -> mayOverlap(n, x, k & 1, to, k >> 1), to);
        float[] fresh = Data.floats(n);
        Data.show("lastValue", () -> lastValue(fresh, y), y);
        Data.show("heldOver", () -> heldOver(fresh, y), y);
        Data.show("compact", () -> compact(fresh, y), y);
        for (int key : new int[] {77, -1}) Data.show("firstMatch", () -> firstMatch(key, a, seen), seen);
        Data.show("sharedScratch", () -> sharedScratch(Data.rows(301, 67), scratch, y), scratch, y);
    }

    // runs: in order
    static void carried(float[] a) {
        for (int i = 1; i < a.length; i++) a[i] = 0.5f * a[i - 1] + a[i];
    }

    // runs: anywhere
    static void evensFromOdds(int n, int[] a) {
        for (int i = 0; 2 * i + 1 < n; i++) a[2 * i] = a[2 * i + 1] + 1;
    }

    // runs: anywhere
    static void upperHalf(int n, int[] a) {
        for (int i = 0; i < n; i++) a[i + n] = a[i] * 3;
    }

    // runs: anywhere
    static void reverse(int n, int[] a) {
        for (int i = 0; i < n / 2; i++) {
            int t = a[i];
            a[i] = a[n - 1 - i];
            a[n - 1 - i] = t;
        }
    }

    // runs: anywhere
    static void downColumns(int h, int w, float[] a) {
        for (int y = 1; y < h; y++)
            for (int x = 0; x < w; x++) a[y * w + x] += a[(y - 1) * w + x];
    }

    // runs: somehow
    static void mirror(float[][] a) {
        for (int i = 0; i < a.length; i++)
            for (int j = 0; j < i; j++) a[j][i] = a[i][j];
    }

    // runs: anywhere
    static void shifted(int n, int step, int[] a) {
        for (int i = 0; i < n; i++) a[i + step] = a[i] + 1;
    }

    // runs: anywhere
    static void mayOverlap(int n, float[] x, int from, float[] y, int to) {
        for (int i = 0; i < n; i++) y[to + i] = 0.5f * x[from + i] + 1;
    }

    // runs: anywhere
    static float lastValue(float[] x, float[] y) {
        float t = -1;
        int i;
        for (i = 0; i < x.length; i += 3) {
            t = x[i] * x[i];
            y[i] = t;
        }
        return t + i;
    }

    // runs: in order
    static void heldOver(float[] x, float[] y) {
        float held = 0;
        for (int i = 0; i < x.length; i++) {
            if (x[i] > 0.999f) held = x[i];
            y[i] = held;
        }
    }

    // runs: anywhere
    static int compact(float[] x, float[] kept) {
        int count = 0;
        for (float value : x) if (value > 0.5f) kept[count++] = value;
        return count;
    }

    // runs: in order
    static int firstMatch(int key, int[] x, int[] seen) {
        for (int i = 0; i < x.length; i++) {
            if (x[i] == key) return i;
            seen[i] = 1;
        }
        return -1;
    }

    // runs: anywhere
    static void sharedScratch(float[][] x, float[] scratch, float[] y) {
        for (int i = 0; i < x.length; i++) {
            for (int j = 0; j < scratch.length; j++) scratch[j] = x[i][j] * x[i][j];
            y[i] = scratch[0] - scratch[scratch.length - 1];
        }
    }
}
