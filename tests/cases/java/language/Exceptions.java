class Exceptions {
    static int done;

    static void run() {
        int n = Data.N;
        int[] x = Data.between(n, 1, 256), y = new int[n], at = Data.shuffled(n);
        for (int[] from : new int[][] {x, Data.ints(n - 100), null}) Data.show("tooShort", () -> tooShort(from, y), y);
        Data.show("divides", () -> divides(x, y), y);
        Data.show("gathers", () -> gathers(at, x, y), y);
        Data.show("exact", () -> exact(x, 1000));
        Data.show("throwing", () -> throwing(x, y), y);
        x[12345] = 0;
        at[15000] = -1;
        Data.show("divides", () -> divides(x, y), y);
        Data.show("done", () -> done);
        Data.show("gathers", () -> gathers(at, x, y), y);
        Data.show("exact", () -> exact(x, 1 << 24));
        Data.show("throwing", () -> throwing(x, y), y);
        Data.show("remembers", () -> remembers(Data.between(n, 1, 9), new int[] {0}));
        Data.show("caught", () -> caught(Data.between(n, 1, 9), y) + " " + caught(x, y), y);
    }

    // runs: anywhere, or falls back
    static void tooShort(int[] x, int[] y) {
        for (int i = 0; i < y.length; i++) y[i] += x[i];
    }

    // runs: anywhere, or falls back
    static void divides(int[] x, int[] y) {
        for (int i = 0; i < y.length; i++) {
            y[i] += 1;
            done++;
            y[i] += 1000 / x[i];
        }
    }

    // runs: anywhere, or falls back
    static void gathers(int[] at, int[] x, int[] y) {
        for (int i = 0; i < y.length; i++) y[i] += x[at[i]];
    }

    // runs: anywhere, or falls back
    static long exact(int[] x, int factor) {
        long sum = 0;
        for (int value : x) sum += Math.multiplyExact(value, factor);
        return sum;
    }

    // runs: anywhere, or falls back
    static void throwing(int[] x, int[] y) {
        for (int i = 0; i < y.length; i++) {
            if (x[i] == 0) throw new IllegalArgumentException("a zero at " + i);
            y[i] -= x[i];
        }
    }

    // runs: anywhere, or falls back
    static void remembers(int[]... all) {
        int last = -1;
        for (int[] x : all) {
            System.out.flush();
            for (int i = 0; i < x.length; i++) {
                if (x[i] == 0) throw new IllegalStateException("after " + last);
                last = x[i];
                x[i] *= 2;
            }
        }
    }

    // runs: anywhere, or falls back
    static int caught(int[] x, int[] y) {
        int i = -1;
        try {
            for (i = 0; i < y.length; i++) y[i] %= x[i];
        } catch (ArithmeticException expected) {
            return -i;
        }
        return i;
    }
}
