import java.util.concurrent.CompletableFuture;
import loopcast.Device;

/** Lets heat spread over two plates. */
public class Heat {
    private static final int SIDE = 500;
    private final float[][] now = new float[SIDE][SIDE], next = new float[SIDE][SIDE];

    float spread(float edge, int steps) {
        java.util.Arrays.fill(now[0], edge);
        for (int step = 0; step < steps; step++) {
            for (int y = 1; y < SIDE - 1; y++)
                for (int x = 1; x < SIDE - 1; x++)
                    next[y][x] = (now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1]) / 4;
            for (int y = 1; y < SIDE - 1; y++)
                for (int x = 1; x < SIDE - 1; x++) now[y][x] = next[y][x];
        }
        return now[5][SIDE / 2];
    }

    public static void main(String[] arguments) {
        // Only this task needs the jar. It runs in the background, on a device of its own.
        CompletableFuture<Float> hot = Device.named("auto").submit(() -> new Heat().spread(400, 100));
        System.out.println("the warm plate has " + new Heat().spread(40, 100));
        System.out.println("the hot plate has " + hot.join());
    }
}
