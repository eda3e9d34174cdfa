/** The loops of the benchmark, at small and odd sizes. */
public class Main {
    public static void main(String[] arguments) {
        int n = Data.N, h = 67, w = 131;
        float[] x = Data.floats(n), y = Data.floats(n), out = new float[n];
        byte[] pixels = Data.bytes(3 * h * w), image = new byte[3 * h * w];
        int[] counts = new int[n], start = Data.each(1001, r -> r * r / 60);
        float[][] a = Data.rows(h, w), square = Data.rows(w, w), next = new float[w][w], c = new float[h][w];
        Data.show("biquads", () -> Kernels.biquads(w, h, Data.floats(5 * h, -0.4f, 0.4f), x, out), out);
        Data.show("blur", () -> Kernels.blur(h, w, pixels, image), image);
        Data.show("distance", () -> Kernels.distance(Data.doubles(n), Data.doubles(n)));
        Data.show("fir", () -> Kernels.fir(x, Data.floats(31), out), out);
        Data.show("heat", () -> Kernels.heat(3, w, square, next), square, next);
        Data.show("histogram", () -> Kernels.histogram(pixels, counts), counts);
        Data.show("mandelbrot", () -> Kernels.mandelbrot(h, w, 100, counts), counts);
        Data.show("matmul", () -> Kernels.matmul(h, w, w, a, square, c), (Object) c);
        Data.show("nbody", () -> Kernels.nbody(301, x, out), out);
        Data.show("nearest", () -> Kernels.nearest(1001, 17, 12, x, y, counts), counts);
        Data.show("options", () -> Kernels.options(0.02f, 0.3f, Data.floats(n, 5, 30), Data.floats(n, 1, 100), Data.floats(n, 0.25f, 10), out), out);
        Data.show("saxpy", () -> Kernels.saxpy(2.5f, x, y), y);
        Data.show("sobel", () -> Kernels.sobel(h, w, pixels, image), image);
        Data.show("softmax", () -> Kernels.softmax(h, w, a, c), (Object) c);
        Data.show("spmv", () -> Kernels.spmv(start, Data.between(n, 0, n), x, y, new float[0]));
        float[] product = new float[1000];
        Data.show("spmv", () -> Kernels.spmv(start, Data.between(n, 0, n), x, y, product), product);
        Data.show("transpose", () -> Kernels.transpose(h, w, a, next), (Object) next);
    }
}
