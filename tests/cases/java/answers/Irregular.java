class Irregular {
    static void run() {
        int n = Data.N;
        float[] x = Data.floats(n), y = Data.floats(2 * n);
        int[] shuffled = Data.shuffled(n), same = Data.each(n, i -> i), next = Data.each(n, i -> i + 1);
        int[] twice = Data.each(n, i -> shuffled[i % (n - 1)]), upper = Data.each(n, i -> 2 * n - 1 - shuffled[i]);
        for (int[] to : new int[][] {shuffled, Data.between(n, 0, 1000), twice}) Data.show("scatter", () -> scatter(to, x, y), y);
        for (int[][] pair : new int[][][] {{shuffled, upper}, {next, same}, {same, next}, {shuffled, shuffled}})
            Data.show("move", () -> move(pair[0], pair[1], y), y);
        for (int[] link : new int[][] {Data.between(n, 0, n), same}) Data.show("jump", () -> jump(link), link);
        Data.show("deposit", () -> deposit(Data.between(n, 0, 5000), x, y), y);
    }

    // runs: on the CPU
    static void scatter(int[] to, float[] x, float[] y) {
        for (int i = 0; i < to.length; i++) y[to[i]] = x[i] * x[i];
    }

    // runs: on the CPU
    static void move(int[] to, int[] from, float[] a) {
        for (int i = 0; i < to.length; i++) a[to[i]] = 0.5f * a[from[i]] + 1;
    }

    // runs: on the CPU
    static void jump(int[] link) {
        for (int i = 0; i < link.length; i++) link[i] = link[link[i]];
    }

    // runs: on the CPU
    static void deposit(int[] cell, float[] mass, float[] grid) {
        for (int i = 0; i < cell.length; i++) grid[cell[i]] += mass[i];
    }
}
