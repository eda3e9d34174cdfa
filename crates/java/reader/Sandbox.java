import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.ForwardingJavaFileObject;
import javax.tools.JavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;

/** The files of a compilation that writes only into a folder of its own, and whose sources may have other text. */
final class Sandbox extends ForwardingJavaFileManager<StandardJavaFileManager> {
    /** A source with other text. */
    static final class Rewritten extends ForwardingJavaFileObject<JavaFileObject> {
        final int number;
        private final String text;

        Rewritten(JavaFileObject original, int number, String text) {
            super(original);
            this.number = number;
            this.text = text;
        }

        @Override
        public CharSequence getCharContent(boolean ignoresErrors) {
            return text;
        }

        static <T extends FileObject> FileObject original(T file) {
            return file instanceof Rewritten rewritten ? rewritten.fileObject : file;
        }
    }

    /** A class of a rewritten source, and where javac would have put it. */
    record Output(int source, Path written, Path destination) {}

    final Map<String, Output> outputs = new LinkedHashMap<>();
    private final Path folder;

    Sandbox(StandardJavaFileManager files, Path folder) {
        super(files);
        this.folder = folder;
    }

    boolean owns(FileObject file) {
        return Path.of(file.toUri()).startsWith(folder);
    }

    JavaFileObject open(Path path) {
        return fileManager.getJavaFileObjects(path).iterator().next();
    }

    private JavaFileObject create(String name) throws IOException {
        Files.createDirectories(folder.resolve(name).getParent());
        return open(folder.resolve(name));
    }

    @Override
    public JavaFileObject getJavaFileForOutput(Location location, String name, JavaFileObject.Kind kind, FileObject sibling) throws IOException {
        JavaFileObject own = create(name.replace('.', '/') + kind.extension);
        if (sibling instanceof Rewritten source && kind == JavaFileObject.Kind.CLASS && location != StandardLocation.NATIVE_HEADER_OUTPUT) {
            JavaFileObject usual = super.getJavaFileForOutput(location, name, kind, Rewritten.original(sibling));
            outputs.put(name, new Output(source.number, Path.of(own.toUri()), Path.of(usual.toUri())));
        }
        return own;
    }

    @Override
    public FileObject getFileForOutput(Location location, String inPackage, String name, FileObject sibling) throws IOException {
        return create(Path.of(inPackage.replace('.', '/'), name).toString());
    }

    @Override
    public boolean contains(Location location, FileObject file) throws IOException {
        return owns(file) || super.contains(location, Rewritten.original(file));
    }

    @Override
    public boolean isSameFile(FileObject a, FileObject b) {
        return super.isSameFile(Rewritten.original(a), Rewritten.original(b));
    }

    @Override
    public Location getLocationForModule(Location location, JavaFileObject file) throws IOException {
        return super.getLocationForModule(location, (JavaFileObject) Rewritten.original(file));
    }
}
