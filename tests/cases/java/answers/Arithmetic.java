class Arithmetic {
    static void run() {
        int n = Data.N;
        int[] q = new int[n], r = new int[n], any = Data.between(n, Integer.MIN_VALUE, Integer.MAX_VALUE);
        float[] y = new float[n], z = new float[n], x = Data.floats(n, -100, 100);
        byte[] mean = new byte[n];
        short[] mixed = new short[n];
        Data.show("quotients", () -> quotients(Data.between(n, -1000, 1001), Data.between(n, -7, 8), q, r), q, r);
        Data.show("scramble", () -> scramble(any, Data.between(n, -1000, 1000), q), q);
        Data.show("promotions", () -> promotions(Data.bytes(n), Data.bytes(n), mean, mixed), mean, mixed);
        Data.show("doubleLiteral", () -> doubleLiteral(x, y), y);
        float[] odd = {0.5f, 1.5f, -2.5f, -0.25f, Float.NaN, 1 / 0f, -1 / 0f, -0f, 1e-42f, 3e38f};
        System.arraycopy(odd, 0, x, 0, odd.length);
        Data.show("roundings", () -> roundings(x, q, r, z), q, r, z);
        Data.show("specials", () -> specials(x, y, q), y, q);
        Data.show("guardedLoad", () -> guardedLoad(Data.each(n, i -> i % 7 > 0 ? i % 2000 - 500 : 1 << 30), Data.floats(1000), y), y);
        for (int step : new int[] {3, 1, 50000}) Data.show("backwards", () -> backwards(step, any, q), q);
    }

    // runs: anywhere
    static void quotients(int[] a, int[] b, int[] q, int[] r) {
        for (int i = 0; i < a.length; i++)
            if (b[i] != 0) {
                q[i] = a[i] / b[i];
                r[i] = a[i] % b[i];
            }
    }

    // runs: anywhere
    static void scramble(int[] a, int[] b, int[] out) {
        for (int i = 0; i < a.length; i++) out[i] = (a[i] * b[i] + 0x9E3779B9) ^ (a[i] >>> b[i]);
    }

    // runs: anywhere
    static void promotions(byte[] u, byte[] s, byte[] mean, short[] mixed) {
        for (int i = 0; i < u.length; i++) {
            mean[i] = (byte) (((u[i] & 255) + (char) s[i] + 1) / 2);
            mixed[i] = (short) ((s[i] >>> 1) * u[i] + (s[i] < 1 ? 1 : 0) + ~u[i]);
        }
    }

    // runs: anywhere
    static void roundings(float[] x, int[] cut, int[] nearest, float[] down) {
        for (int i = 0; i < x.length; i++) {
            cut[i] = (int) x[i];
            nearest[i] = Math.round(x[i]);
            down[i] = (float) Math.floor(x[i]) + x[i] % 3;
        }
    }

    // runs: anywhere
    static void doubleLiteral(float[] x, float[] y) {
        for (int i = 0; i < x.length; i++) y[i] = (float) (x[i] * 0.1 + x[i] / 3);
    }

    // runs: anywhere
    static void specials(float[] x, float[] y, int[] isNan) {
        for (int i = 0; i < x.length; i++) {
            y[i] = Math.min(x[i] * 2, 1.5f) + Math.max(x[i], 0f);
            isNan[i] = x[i] != x[i] ? 1 : 0;
        }
    }

    // runs: anywhere
    static void guardedLoad(int[] at, float[] table, float[] y) {
        for (int i = 0; i < at.length; i++) y[i] = at[i] >= 0 && at[i] < 1000 && table[at[i]] > 0.5f ? table[at[i]] : -1;
    }

    // runs: anywhere
    static void backwards(int step, int[] x, int[] y) {
        for (int i = x.length - 1; i >= 0; i -= step) {
            if ((x[i] & 1) != 0) continue;
            y[i] = x[i] + i;
        }
    }
}
