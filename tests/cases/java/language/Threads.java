/** A nest must not undo what another thread does meanwhile to something else. */
class Threads {
    static boolean isFound;
    static volatile boolean isOver;

    static void run() {
        int[][] rows = new int[2][1 << 18];
        int[] ones = Data.between(1 << 18, 1, 2), lastIsZero = ones.clone();
        lastIsZero[lastIsZero.length - 1] = 0;
        Thread busy = new Thread(() -> {
            while (!isOver) {
                search(ones);
                try {
                    divide(rows, 0, lastIsZero);
                } catch (ArithmeticException expected) {
                    Thread.yield();
                }
            }
        });
        busy.start();
        int lost = 0;
        for (int round = 1; round <= 100; round++) {
            isFound = round % 2 == 0;
            rows[1][0] = round;
            java.util.concurrent.locks.LockSupport.parkNanos(3_000_000);
            lost += isFound == (round % 2 == 0) && rows[1][0] == round ? 0 : 1;
        }
        isOver = true;
        try {
            busy.join();
        } catch (InterruptedException never) {
            throw new AssertionError(never);
        }
        System.out.println("lost: " + lost);
    }

    // runs: somehow
    static void search(int[] a) {
        for (int i = 0; i < a.length; i++) {
            a[i] |= 1;
            if (a[i] == 43) isFound = true;
        }
    }

    // runs: somehow, or falls back
    static void divide(int[][] rows, int row, int[] by) {
        for (int j = 0; j < by.length; j++) rows[row][j] = j / by[j];
    }
}
