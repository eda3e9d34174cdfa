class Jumps {
    static void run() {
        int[] x = Data.ints(Data.N), y = new int[Data.N];
        Data.show("labelled", () -> labelled(x, y), y);
        for (int limit : new int[] {300, 1 << 30}) {
            Data.show("leaves", () -> leaves(limit, Data.ints(Data.N)));
            Data.show("returns", () -> returns(limit, Data.ints(Data.N)));
        }
    }

    // runs: anywhere
    static void labelled(int[] x, int[] y) {
        next:
        for (int i = 0; i < x.length; i++) {
            search:
            for (int a = 1; a < 16; a++) {
                int b = a;
                do {
                    if (a * b == x[i]) {
                        y[i] = a;
                        break search;
                    }
                    if (a * a > x[i]) continue next;
                } while (++b < 16);
            }
            y[i] += 100;
        }
    }

    // runs: anywhere
    static String leaves(int limit, int[] x) {
        String story = "";
        outer:
        for (int round = 0; round < 3; round++) {
            story += round;
            for (int step = 0; step < 4; step++) {
                for (int i = 0; i < x.length; i++) x[i] += 20;
                if (x[7] % 3 == 0) continue outer;
                if (x[7] > limit) break outer;
            }
            story += ".";
        }
        return story + x[7];
    }

    // runs: anywhere
    static long returns(int limit, int[] x) {
        for (int step = 0; step < 20; step++) {
            for (int i = 0; i < x.length; i++) x[i] += 20;
            if (x[7] > limit) return (long) step << 40;
        }
        return -1;
    }
}
