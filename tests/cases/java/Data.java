import java.util.Arrays;
import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Inputs that are the same in every run, and a way to print results. */
final class Data {
    static final int N = 20003;
    private static final Random RANDOM = new Random(1);

    static int[] each(int n, IntUnaryOperator element) {
        return IntStream.range(0, n).map(element).toArray();
    }

    static int[] between(int n, int least, int end) {
        return RANDOM.ints(n, least, end).toArray();
    }

    static int[] ints(int n) {
        return between(n, 0, 256);
    }

    static int[] shuffled(int n) {
        int[] places = each(n, i -> i);
        for (int i = 1; i < n; i++) {
            int other = RANDOM.nextInt(i + 1);
            places[i] = places[other];
            places[other] = i;
        }
        return places;
    }

    static byte[] bytes(int n) {
        byte[] all = new byte[n];
        RANDOM.nextBytes(all);
        return all;
    }

    static float[] floats(int n, float least, float end) {
        float[] all = new float[n];
        for (int i = 0; i < n; i++) all[i] = RANDOM.nextFloat(least, end);
        return all;
    }

    static float[] floats(int n) {
        return floats(n, 0, 1);
    }

    static double[] doubles(int n) {
        return RANDOM.doubles(n).toArray();
    }

    static float[][] rows(int count, int length) {
        return IntStream.range(0, count).mapToObj(row -> floats(length)).toArray(float[][]::new);
    }

    /** Prints how a call ends, and what it leaves in some arrays. */
    static void show(String name, java.util.function.Supplier<?> call, Object... arrays) {
        String ending;
        try {
            ending = Arrays.deepToString(new Object[] {call.get()});
        } catch (RuntimeException thrown) {
            ending = thrown + " at " + thrown.getStackTrace()[0];
        }
        System.out.println(name + ": " + ending + " " + Arrays.deepToString(arrays).hashCode());
    }

    static void show(String name, Runnable call, Object... arrays) {
        show(name, () -> {
            call.run();
            return "done";
        }, arrays);
    }
}
