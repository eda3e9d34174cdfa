/** The core loops, as they are written for one thread. The tests read the {@code runs:} lines. */
public final class Kernels {
    // runs: anywhere
    public static void biquads(int frames, int channels, float[] k, float[] in, float[] out) {
        for (int c = 0; c < channels; c++) {
            float z1 = 0, z2 = 0;
            for (int t = 0; t < frames; t++) {
                float x = in[t * channels + c], y = k[5 * c] * x + z1;
                z1 = k[5 * c + 1] * x - k[5 * c + 3] * y + z2;
                z2 = k[5 * c + 2] * x - k[5 * c + 4] * y;
                out[t * channels + c] = y;
            }
        }
    }

    static int clamp(int v, int lo, int hi) {
        return Math.max(lo, Math.min(v, hi));
    }

    static final int[] WEIGHT = {1, 4, 6, 4, 1};

    // runs: anywhere
    public static void blur(int h, int w, byte[] in, byte[] out) {
        for (int y = 0; y < h; y++)
            for (int x = 0; x < w; x++)
                for (int c = 0; c < 3; c++) {
                    int sum = 0;
                    for (int dy = -2; dy <= 2; dy++)
                        for (int dx = -2; dx <= 2; dx++) {
                            int at = clamp(y + dy, 0, h - 1) * w + clamp(x + dx, 0, w - 1);
                            sum += WEIGHT[dy + 2] * WEIGHT[dx + 2] * (in[3 * at + c] & 255);
                        }
                    out[3 * (y * w + x) + c] = (byte) ((sum + 128) >> 8);
                }
    }

    // runs: in order
    public static double distance(double[] x, double[] y) {
        double sum = 0;
        for (int i = 0; i < x.length; i++) sum += (x[i] - y[i]) * (x[i] - y[i]);
        return sum;
    }

    // runs: anywhere
    public static void fir(float[] x, float[] h, float[] y) {
        for (int i = 0; i < y.length; i++) {
            float sum = 0;
            for (int k = 0; k < h.length && k <= i; k++) sum += h[k] * x[i - k];
            y[i] = sum;
        }
    }

    // runs: anywhere
    public static void heat(int steps, int n, float[][] u, float[][] next) {
        for (int t = 0; t < steps; t++) {
            for (int i = 1; i < n - 1; i++)
                for (int j = 1; j < n - 1; j++)
                    next[i][j] = 0.2f * (u[i][j] + u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
            for (int i = 1; i < n - 1; i++)
                for (int j = 1; j < n - 1; j++) u[i][j] = next[i][j];
        }
    }

    // runs: anywhere
    public static void histogram(byte[] pixel, int[] bins) {
        for (byte value : pixel) bins[value & 255]++;
    }

    // runs: anywhere
    public static void mandelbrot(int h, int w, int limit, int[] count) {
        for (int row = 0; row < h; row++)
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
    }

    // runs: anywhere
    public static void matmul(int n, int m, int p, float[][] a, float[][] b, float[][] c) {
        for (int i = 0; i < n; i++)
            for (int j = 0; j < m; j++) {
                float sum = 0;
                for (int k = 0; k < p; k++) sum += a[i][k] * b[k][j];
                c[i][j] = sum;
            }
    }

    // runs: anywhere
    public static void nbody(int n, float[] body, float[] accel) {
        for (int i = 0; i < n; i++) {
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
        }
    }

    // runs: anywhere
    public static void nearest(int n, int k, int d, float[] point, float[] centre, int[] label) {
        for (int i = 0; i < n; i++) {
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
        }
    }

    /** Java has no {@code erf}, so this is formula 26.2.17 of Abramowitz and Stegun. */
    static float normalCdf(float x) {
        float t = 1 / (1 + 0.2316419f * Math.abs(x));
        float series = t * (0.31938153f + t * (-0.35656378f + t * (1.7814779f + t * (-1.8212559f + t * 1.3302745f))));
        float tail = 0.3989423f * (float) Math.exp(-0.5f * x * x) * series;
        return x < 0 ? tail : 1 - tail;
    }

    // runs: on the CPU
    public static void options(float rate, float vol, float[] spot, float[] strike, float[] years, float[] call) {
        for (int i = 0; i < call.length; i++) {
            float spread = vol * (float) Math.sqrt(years[i]);
            float d1 = ((float) Math.log(spot[i] / strike[i]) + (rate + 0.5f * vol * vol) * years[i]) / spread;
            call[i] = spot[i] * normalCdf(d1) - strike[i] * (float) Math.exp(-rate * years[i]) * normalCdf(d1 - spread);
        }
    }

    // runs: anywhere
    public static void saxpy(float a, float[] x, float[] y) {
        for (int i = 0; i < y.length; i++) y[i] = a * x[i] + y[i];
    }

    static int grey(byte[] image, int at) {
        return image[at] & 255;
    }

    // runs: anywhere
    public static void sobel(int h, int w, byte[] src, byte[] dst) {
        for (int y = 1; y < h - 1; y++)
            for (int x = 1; x < w - 1; x++) {
                int at = y * w + x;
                int gx = grey(src, at - w + 1) + 2 * grey(src, at + 1) + grey(src, at + w + 1)
                        - grey(src, at - w - 1) - 2 * grey(src, at - 1) - grey(src, at + w - 1);
                int gy = grey(src, at + w - 1) + 2 * grey(src, at + w) + grey(src, at + w + 1)
                        - grey(src, at - w - 1) - 2 * grey(src, at - w) - grey(src, at - w + 1);
                float edge = (float) Math.sqrt((float) (gx * gx + gy * gy));
                dst[at] = (byte) Math.min(edge, 255);
            }
    }

    // runs: on the CPU
    public static void softmax(int rows, int cols, float[][] x, float[][] y) {
        for (int r = 0; r < rows; r++) {
            float top = x[r][0], total = 0;
            for (int c = 1; c < cols; c++) if (x[r][c] > top) top = x[r][c];
            for (int c = 0; c < cols; c++) {
                y[r][c] = (float) Math.exp(x[r][c] - top);
                total += y[r][c];
            }
            for (int c = 0; c < cols; c++) y[r][c] /= total;
        }
    }

    // runs: anywhere
    public static void spmv(int[] start, int[] column, float[] value, float[] x, float[] y) {
        for (int r = 0; r < y.length; r++) {
            float sum = 0;
            for (int e = start[r]; e < start[r + 1]; e++) sum += value[e] * x[column[e]];
            y[r] = sum;
        }
    }

    // runs: anywhere
    public static void transpose(int n, int m, float[][] a, float[][] t) {
        for (int i = 0; i < n; i++)
            for (int j = 0; j < m; j++) t[j][i] = a[i][j];
    }
}
