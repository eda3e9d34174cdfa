package loopcast;

import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import loopcast.internal.Choice;

/**
 * Runs tasks in the background, with their loops on some devices. That holds for the loops which {@code loopcast javac} has taken, on the
 * task's own thread.
 *
 * <pre>{@code
 * CompletableFuture<Void> blurred = Device.named("cuda").submit(() -> blur(photo, soft));
 * }</pre>
 *
 * <p>Tasks run side by side, as threads do. To order two that share an array, chain their futures: {@code blurred.thenRunAsync(next, device)}.
 */
public final class Device implements Executor {
    private static final Executor THREADS = Executors.newCachedThreadPool(task -> {
        Thread thread = new Thread(task, "loopcast task");
        thread.setDaemon(true);
        return thread;
    });

    private final String name;

    private Device(String name) {
        this.name = name;
    }

    /**
     * Finds devices.
     *
     * @param name as {@code LOOPCAST_ON} takes it: {@code cpu}, {@code opencl:1}, {@code cpu,cuda} or {@code auto}
     * @return what submits tasks to them
     * @throws IllegalArgumentException if one is absent
     * @throws UnsatisfiedLinkError if the jar's native library cannot be loaded
     */
    public static Device named(String name) {
        Choice.loadLibrary();
        runOn(Objects.requireNonNull(name), null);
        return new Device(name.trim());
    }

    /**
     * Starts a task.
     *
     * @param task what to do
     * @return its end, or its exception
     */
    public CompletableFuture<Void> submit(Runnable task) {
        return CompletableFuture.runAsync(task, this);
    }

    /**
     * Starts a task that has a result.
     *
     * @param <T> the type of that
     * @param task what to do
     * @return its result, or its exception
     */
    public <T> CompletableFuture<T> submit(Supplier<T> task) {
        return CompletableFuture.supplyAsync(task, this);
    }

    @Override
    public void execute(Runnable task) {
        Objects.requireNonNull(task);
        THREADS.execute(() -> Choice.during(name, () -> runOn(name, task)));
    }

    @Override
    public String toString() {
        return name;
    }

    private static native void runOn(String name, Runnable task);
}
