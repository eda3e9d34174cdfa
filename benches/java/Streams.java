import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** The core loops, with the outer one as a parallel stream. Where an iteration is tiny, each item is a block of them. */
public final class Streams {
    private static final int BLOCK = 1 << 16;

    private static IntStream range(int start, int end) {
        return IntStream.range(start, end).parallel();
    }

    private static void each(int start, int end, IntConsumer iteration) {
        range(start, end).forEach(iteration);
    }

    private static IntStream blocks(int n) {
        return range(0, (n + BLOCK - 1) / BLOCK).map(block -> block * BLOCK);
    }

    public static void biquads(int frames, int channels, float[] k, float[] in, float[] out) {
        each(0, channels, c -> {
            float z1 = 0, z2 = 0;
            for (int t = 0; t < frames; t++) {
                float x = in[t * channels + c], y = k[5 * c] * x + z1;
                z1 = k[5 * c + 1] * x - k[5 * c + 3] * y + z2;
                z2 = k[5 * c + 2] * x - k[5 * c + 4] * y;
                out[t * channels + c] = y;
            }
        });
    }

    public static void blur(int h, int w, byte[] in, byte[] out) {
        each(0, h, y -> {
            for (int x = 0; x < w; x++)
                for (int c = 0; c < 3; c++) {
                    int sum = 0;
                    for (int dy = -2; dy <= 2; dy++)
                        for (int dx = -2; dx <= 2; dx++) {
                            int at = Kernels.clamp(y + dy, 0, h - 1) * w + Kernels.clamp(x + dx, 0, w - 1);
                            sum += Kernels.WEIGHT[dy + 2] * Kernels.WEIGHT[dx + 2] * (in[3 * at + c] & 255);
                        }
                    out[3 * (y * w + x) + c] = (byte) ((sum + 128) >> 8);
                }
        });
    }

    public static double distance(double[] x, double[] y) {
        return blocks(x.length).mapToDouble(first -> {
            double sum = 0;
            for (int i = first; i < Math.min(first + BLOCK, x.length); i++) sum += (x[i] - y[i]) * (x[i] - y[i]);
            return sum;
        }).sum();
    }

    public static void fir(float[] x, float[] h, float[] y) {
        each(0, y.length, i -> {
            float sum = 0;
            for (int k = 0; k < h.length && k <= i; k++) sum += h[k] * x[i - k];
            y[i] = sum;
        });
    }

    public static void heat(int steps, int n, float[][] u, float[][] next) {
        for (int t = 0; t < steps; t++) {
            each(1, n - 1, i -> {
                for (int j = 1; j < n - 1; j++)
                    next[i][j] = 0.2f * (u[i][j] + u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
            });
            each(1, n - 1, i -> System.arraycopy(next[i], 1, u[i], 1, n - 2));
        }
    }

    public static void histogram(byte[] pixel, int[] bins) {
        blocks(pixel.length).forEach(first -> {
            int[] own = new int[256];
            for (int i = first; i < Math.min(first + BLOCK, pixel.length); i++) own[pixel[i] & 255]++;
            synchronized (bins) {
                for (int bin = 0; bin < 256; bin++) bins[bin] += own[bin];
            }
        });
    }

    public static void mandelbrot(int h, int w, int limit, int[] count) {
        each(0, h, row -> {
            for (int col = 0; col < w; col++) {
                float cr = -2.0f + 3.0f * col / w, ci = -1.0f + 2.0f * row / h;
                float zr = 0, zi = 0;
                int k = 0;
                while (k < limit && zr * zr + zi * zi <= 4.0f) {
                    float t = zr * zr - zi * zi + cr;
                    zi = 2.0f * zr * zi + ci;
                    zr = t;
                    k++;
                }
                count[row * w + col] = k;
            }
        });
    }

    public static void matmul(int n, int m, int p, float[][] a, float[][] b, float[][] c) {
        each(0, n, i -> {
            for (int j = 0; j < m; j++) {
                float sum = 0;
                for (int k = 0; k < p; k++) sum += a[i][k] * b[k][j];
                c[i][j] = sum;
            }
        });
    }

    public static void nbody(int n, float[] body, float[] accel) {
        each(0, n, i -> {
            float ax = 0, ay = 0, az = 0;
            for (int j = 0; j < n; j++) {
                float dx = body[4 * j] - body[4 * i];
                float dy = body[4 * j + 1] - body[4 * i + 1];
                float dz = body[4 * j + 2] - body[4 * i + 2];
                float r2 = dx * dx + dy * dy + dz * dz + 0.01f;
                float pull = body[4 * j + 3] / (r2 * (float) Math.sqrt(r2));
                ax += dx * pull;
                ay += dy * pull;
                az += dz * pull;
            }
            accel[3 * i] = ax;
            accel[3 * i + 1] = ay;
            accel[3 * i + 2] = az;
        });
    }

    public static void nearest(int n, int k, int d, float[] point, float[] centre, int[] label) {
        each(0, n, i -> {
            float best = Float.MAX_VALUE;
            for (int c = 0; c < k; c++) {
                float dist = 0;
                for (int j = 0; j < d; j++) {
                    float gap = point[i * d + j] - centre[c * d + j];
                    dist += gap * gap;
                }
                if (dist < best) {
                    best = dist;
                    label[i] = c;
                }
            }
        });
    }

    public static void options(float rate, float vol, float[] spot, float[] strike, float[] years, float[] call) {
        each(0, call.length, i -> {
            float spread = vol * (float) Math.sqrt(years[i]);
            float d1 = ((float) Math.log(spot[i] / strike[i]) + (rate + 0.5f * vol * vol) * years[i]) / spread;
            float discounted = strike[i] * (float) Math.exp(-rate * years[i]);
            call[i] = spot[i] * Kernels.normalCdf(d1) - discounted * Kernels.normalCdf(d1 - spread);
        });
    }

    public static void saxpy(float a, float[] x, float[] y) {
        blocks(y.length).forEach(first -> {
            for (int i = first; i < Math.min(first + BLOCK, y.length); i++) y[i] = a * x[i] + y[i];
        });
    }

    public static void sobel(int h, int w, byte[] src, byte[] dst) {
        each(1, h - 1, y -> {
            for (int x = 1; x < w - 1; x++) {
                int at = y * w + x;
                int gx = (src[at - w + 1] & 255) + 2 * (src[at + 1] & 255) + (src[at + w + 1] & 255)
                        - (src[at - w - 1] & 255) - 2 * (src[at - 1] & 255) - (src[at + w - 1] & 255);
                int gy = (src[at + w - 1] & 255) + 2 * (src[at + w] & 255) + (src[at + w + 1] & 255)
                        - (src[at - w - 1] & 255) - 2 * (src[at - w] & 255) - (src[at - w + 1] & 255);
                float edge = (float) Math.sqrt((float) (gx * gx + gy * gy));
                dst[at] = (byte) Math.min(edge, 255);
            }
        });
    }

    public static void softmax(int rows, int cols, float[][] x, float[][] y) {
        each(0, rows, r -> {
            float top = x[r][0], total = 0;
            for (int c = 1; c < cols; c++) if (x[r][c] > top) top = x[r][c];
            for (int c = 0; c < cols; c++) {
                y[r][c] = (float) Math.exp(x[r][c] - top);
                total += y[r][c];
            }
            for (int c = 0; c < cols; c++) y[r][c] /= total;
        });
    }

    public static void spmv(int[] start, int[] column, float[] value, float[] x, float[] y) {
        each(0, y.length, r -> {
            float sum = 0;
            for (int e = start[r]; e < start[r + 1]; e++) sum += value[e] * x[column[e]];
            y[r] = sum;
        });
    }

    public static void transpose(int n, int m, float[][] a, float[][] t) {
        each(0, n, i -> {
            for (int j = 0; j < m; j++) t[j][i] = a[i][j];
        });
    }
}
