package loopcast.internal;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.function.Supplier;

/**
 * Tells built classes where the native library is, and which devices their thread has picked. They find it by name and outlive releases,
 * so its name and what it gives stay as they are. It is not for other use.
 */
public final class Choice implements Supplier<Object[]> {
    private static final boolean ENVIRONMENT_PICKS = !System.getenv().getOrDefault("LOOPCAST_ON", "").matches("|cpu|cpu:0");
    private static final ThreadLocal<String> PICKED = new ThreadLocal<>();
    private static volatile byte[] library;
    private static volatile boolean hasFailed;

    /** Gives the library's path and the thread's devices, each null if there is none. */
    @Override
    public Object[] get() {
        if (ENVIRONMENT_PICKS && library == null && !hasFailed) {
            try {
                loadLibrary();
            } catch (UnsatisfiedLinkError failure) {
                // The built class goes on to look for an installed library, and says so if there is none.
                hasFailed = true;
                System.err.println(failure.getMessage());
            }
        }
        return new Object[] {library, PICKED.get()};
    }

    public static void during(String devices, Runnable work) {
        PICKED.set(devices);
        try {
            work.run();
        } finally {
            PICKED.remove();
        }
    }

    public static synchronized void loadLibrary() {
        if (library != null) return;
        String name = "libloopcast-" + System.getProperty("os.arch") + ".so";
        try (InputStream packed = Choice.class.getResourceAsStream(name)) {
            if (packed == null) throw new IOException("this jar has no " + name);
            Path folder = Files.createTempDirectory("loopcast-").toRealPath(), copy = folder.resolve(name);
            try {
                Files.copy(packed, copy, StandardCopyOption.REPLACE_EXISTING);
                System.load(copy.toString());
            } finally {
                // The loader still knows it by its name.
                Files.deleteIfExists(copy);
                Files.delete(folder);
            }
            library = copy.toString().getBytes(Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8")));
        } catch (IOException | UnsatisfiedLinkError cause) {
            throw new UnsatisfiedLinkError("loopcast: cannot load the jar's native library: " + cause.getMessage());
        }
    }
}
