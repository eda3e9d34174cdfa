import java.util.Arrays;

class Members {
    private static final int BITS = 3, LEVELS = 1 << BITS;
    static int visits;

    final float[] samples = Data.floats(Data.N, -1, 1);
    float gain = 1.5f;
    long clipped;
    Members other;

    static void run() {
        int n = Data.N;
        Members one = new Members(), two = new Members();
        Data.show("amplify", () -> one.amplify() + " " + one.clipped + " " + visits, one.samples);
        for (Members other : new Members[] {two, one, null}) {
            one.other = other;
            Data.show("blend", () -> one.blend(), one.samples);
        }
        char[] text = new String(Data.bytes(2 * n), java.nio.charset.StandardCharsets.UTF_16LE).toCharArray();
        boolean[] flags = new boolean[text.length];
        Data.show("letters", () -> letters(text, flags), text, flags);
        int[] levels = new int[n];
        Data.show("quantise", () -> quantise(two.samples, levels), levels);
        float[] a = Data.floats(n), b = new float[n];
        Data.show("swapping", () -> swapping(a, b, 3) == b, a, b);
        Data.show("scratch", () -> scratch(a, b), b);
        Data.show("library", () -> library(Data.doubles(n)));
        Data.show("refused", () -> refused(levels), levels);
    }

    private float limited(float value) {
        return Math.max(-1, Math.min(1, value * gain));
    }

    // runs: anywhere
    int amplify() {
        int loud = 0;
        for (int i = 0; i < samples.length; i++) {
            if (Math.abs(this.samples[i] * gain) > 1) clipped++;
            samples[i] = limited(samples[i]);
            loud += samples[i] > 0.5f ? 1 : 0;
            visits++;
        }
        return loud;
    }

    // runs: anywhere
    void blend() {
        for (int i = 0; i < samples.length; i++) samples[i] = (samples[i] + other.samples[i] * other.gain) / 2;
    }

    // runs: anywhere
    static void letters(char[] text, boolean[] isHigh) {
        for (int i = 0; i < text.length; i++) {
            isHigh[i] = text[i] > '\u8000';
            text[i] -= 'a';
            text[i] >>>= text[i] & 1;
        }
    }

    // runs: anywhere
    static void quantise(float[] x, int[] level) {
        for (int i = 0; i < x.length; i++) {
            int step = Math.floorMod((int) (x[i] * 100), LEVELS);
            switch (step) {
                case 0:
                    step += 10;
                case BITS:
                    step *= 2;
                    break;
                default:
                    step = -step;
            }
            level[i] = step + switch (i & 3) {
                case 0, 1 -> 100;
                default -> Integer.bitCount(i);
            };
        }
    }

    // runs: anywhere
    static float[] swapping(float[] from, float[] to, int steps) {
        for (int step = 0; step < steps; step++) {
            for (int i = 1; i < from.length - 1; i++) to[i] = (from[i - 1] + from[i + 1]) / 2;
            float[] old = from;
            from = to;
            to = old;
        }
        return from;
    }

    // runs: anywhere
    static void scratch(float[] x, float[] y) {
        for (int i = 0; i + 4 <= x.length; i++) {
            float[] window = new float[4];
            for (int k = 0; k < 4; k++) window[(k + i) & 3] += x[i + k];
            y[i] = window[0] - window[3];
        }
    }

    // runs: on the CPU
    static boolean library(double[] x) {
        double[] y = new double[x.length];
        for (int i = 0; i < x.length; i++) y[i] = Math.pow(x[i], 3.5);
        return java.util.stream.IntStream.range(0, x.length).allMatch(i -> Math.abs(y[i] - StrictMath.pow(x[i], 3.5)) <= Math.ulp(y[i]));
    }

    // runs: in order
    static void refused(int[] x) {
        for (int i = 0; i < x.length; i++) x[i] = Arrays.hashCode(new int[] {x[i], i}) + String.valueOf(i).length();
    }
}
