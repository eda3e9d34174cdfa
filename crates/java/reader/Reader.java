import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.util.JavacTask;
import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.ToolProvider;

/**
 * loopcast's side of javac. Its arguments are a folder of its own, and then javac's. It answers in lines of JSON.
 *
 * <p>First it gives the errors and the typed trees of the sources. Then each line that it is sent names a folder, where `N.java` is new
 * text for source N. If all that compiles, it puts the classes in place, and `N.so` beside the class that loads it. It gives the errors.
 */
public final class Reader {
    /** Trees are walked recursively. */
    private static final long STACK_BYTES = 256 << 20;

    private final JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
    private final List<JavaFileObject> sources = new ArrayList<>();
    private final Arguments arguments;
    private final Path folder;

    private Reader(String[] given) throws IOException {
        folder = Path.of(given[0]).toRealPath();
        arguments = new Arguments(List.of(given).subList(1, given.length));
    }

    public static void main(String[] given) {
        PrintStream answers = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        // Annotation processors may print.
        System.setOut(new PrintStream(OutputStream.nullOutputStream()));
        Runnable serve = () -> {
            try {
                Reader reader = new Reader(given);
                answers.println(reader.read().text());
                BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
                for (String name; (name = requests.readLine()) != null; ) answers.println(reader.compile(reader.folder.resolve(name)).text());
            } catch (IOException | RuntimeException | StackOverflowError error) {
                System.err.println(error);
                System.exit(1);
            }
        };
        new Thread(null, serve, "reader", STACK_BYTES).start();
    }

    private Sandbox sandbox(DiagnosticCollector<JavaFileObject> found) throws IOException {
        return new Sandbox(compiler.getStandardFileManager(found, null, null), Files.createTempDirectory(folder, "out"));
    }

    private JavacTask task(Sandbox files, DiagnosticCollector<JavaFileObject> found, Iterable<JavaFileObject> sources) {
        return (JavacTask) compiler.getTask(Writer.nullWriter(), files, found, arguments.options, null, sources);
    }

    private static List<Json> errors(DiagnosticCollector<JavaFileObject> found) {
        return found.getDiagnostics().stream()
                .filter(it -> it.getKind() == Diagnostic.Kind.ERROR)
                .map(it -> Json.list(it.getSource() instanceof Sandbox.Rewritten source ? source.number : null, it.getPosition(), it.getMessage(null), it.toString()))
                .toList();
    }

    private Json read() throws IOException {
        List<Json> units = new ArrayList<>();
        DiagnosticCollector<JavaFileObject> found = new DiagnosticCollector<>();
        Sandbox files = sandbox(found);
        if (arguments.files.isEmpty() || arguments.options.contains("-proc:only")) return Json.list(List.of(), units);
        JavacTask task = task(files, found, arguments.files.stream().map(files::open).toList());
        // These include the sources that javac finds by itself.
        Set<CompilationUnitTree> analysed = new LinkedHashSet<>();
        task.addTaskListener(new TaskListener() {
            @Override
            public void finished(TaskEvent event) {
                if (event.getKind() == TaskEvent.Kind.ANALYZE) analysed.add(event.getCompilationUnit());
            }
        });
        task.analyze();
        for (CompilationUnitTree tree : errors(found).isEmpty() ? analysed : Set.<CompilationUnitTree>of()) {
            boolean isGiven = arguments.files.stream().anyMatch(it -> files.isSameFile(files.open(it), tree.getSourceFile()));
            boolean isCompiled = isGiven || !arguments.options.contains("-implicit:none");
            if (!isCompiled || !tree.getSourceFile().toUri().getScheme().equals("file") || files.owns(tree.getSourceFile())) continue;
            sources.add(tree.getSourceFile());
            units.add(new Unit(task, tree, arguments.targetHasNests()).describe(isGiven));
        }
        return Json.list(errors(found), units);
    }

    private Json compile(Path texts) throws IOException {
        DiagnosticCollector<JavaFileObject> found = new DiagnosticCollector<>();
        Sandbox files = sandbox(found);
        Map<Path, JavaFileObject> all = new LinkedHashMap<>();
        for (Path file : arguments.files) all.put(file.toRealPath(), files.open(file));
        for (int number = 0; number < sources.size(); number++) {
            Path text = texts.resolve(number + ".java"), file = Path.of(sources.get(number).toUri());
            if (Files.exists(text)) all.put(file.toRealPath(), new Sandbox.Rewritten(files.open(file), number, Files.readString(text)));
        }
        if (task(files, found, all.values()).call()) {
            // The classes that call the new ones come last, so that a failure leaves a working program.
            List<Sandbox.Output> outputs = new ArrayList<>(files.outputs.values());
            outputs.sort(Comparator.comparing(it -> Files.exists(it.destination())));
            for (Sandbox.Output output : outputs) {
                String name = output.destination().getFileName().toString();
                if (name.endsWith("$$Loops.class")) place(texts.resolve(output.source() + ".so"), output.destination().resolveSibling(name.replace(".class", ".so")));
                place(output.written(), output.destination());
            }
        }
        return Json.of(errors(found));
    }

    private static void place(Path from, Path to) throws IOException {
        Path partial = to.resolveSibling(to.getFileName() + ".partial");
        Files.copy(from, partial, StandardCopyOption.REPLACE_EXISTING);
        Files.move(partial, to, StandardCopyOption.ATOMIC_MOVE);
    }
}
