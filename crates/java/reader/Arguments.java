import java.io.File;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Set;

/** A command line of javac, as its API takes it. */
final class Arguments {
    private static final Set<String> CLASS_PATH = Set.of("-cp", "-classpath", "--class-path");
    /** These would write files that the user's own command has written. */
    private static final Set<String> SIDE_OUTPUTS = Set.of("-s", "-h", "-Xstdout");

    final List<String> options = new ArrayList<>();
    final List<Path> files = new ArrayList<>();

    Arguments(List<String> given) throws IOException {
        List<String> all = split(System.getenv().getOrDefault("JDK_JAVAC_OPTIONS", ""));
        all.addAll(given);
        List<String> words = new ArrayList<>();
        for (String word : all) {
            if (word.startsWith("@@")) words.add(word.substring(1));
            else if (word.startsWith("@")) words.addAll(split(Files.readString(Path.of(word.substring(1)), Charset.defaultCharset())));
            else words.add(word);
        }
        for (Iterator<String> rest = words.iterator(); rest.hasNext(); ) {
            String word = rest.next();
            if (SIDE_OUTPUTS.contains(word) && rest.hasNext()) rest.next();
            else if (CLASS_PATH.contains(word) && rest.hasNext()) options.addAll(List.of(word, withJars(rest.next())));
            else if (word.startsWith("--class-path=")) options.addAll(List.of("-cp", withJars(word.split("=", 2)[1])));
            else if (word.endsWith(".java") && Files.isRegularFile(Path.of(word))) files.add(Path.of(word));
            else if (!word.equals("-Werror") && !word.matches("--?version") && !word.startsWith("-J")) options.add(word);
        }
        // As javac's launcher does, so that the default class path is not this program's own.
        System.setProperty("env.class.path", withJars(System.getenv().getOrDefault("CLASSPATH", ".")));
    }

    /** From Java 11 on, nested classes reach each other's private members directly. */
    boolean targetHasNests() {
        return !String.join(" ", options).matches("(?s).*--?(release|target)[ =](1\\.)?([6-9]|10)( .*)?");
    }

    private static String withJars(String classPath) {
        List<String> entries = new ArrayList<>();
        for (String entry : classPath.split(File.pathSeparator, -1)) {
            File[] inside = new File(entry).getName().equals("*") ? new File(entry).getAbsoluteFile().getParentFile().listFiles() : null;
            if (inside == null) entries.add(entry);
            else for (File file : inside) if (file.getName().matches(".*\\.(jar|JAR)")) entries.add(file.getPath());
        }
        return String.join(File.pathSeparator, entries);
    }

    /** Splits an argument file. Only inside quotes does a backslash escape. */
    private static List<String> split(String text) {
        List<String> words = new ArrayList<>();
        StringBuilder word = null;
        char quote = 0;
        for (int at = 0; at < text.length(); at++) {
            char next = text.charAt(at);
            if (next == '\n' || next == '\r' || quote == 0 && Character.isWhitespace(next)) {
                if (word != null) words.add(word.toString());
                word = null;
                quote = 0;
            } else if (next == '#' && word == null) {
                while (at + 1 < text.length() && text.charAt(at + 1) != '\n') at++;
            } else {
                if (word == null) word = new StringBuilder();
                if (quote == 0 ? next == '"' || next == '\'' : next == quote) quote = quote == 0 ? next : 0;
                else if (next != '\\' || quote == 0 || at + 1 == text.length()) word.append(next);
                else if ("\r\n".indexOf(text.charAt(++at)) >= 0) while (at + 1 < text.length() && Character.isWhitespace(text.charAt(at + 1))) at++;
                else word.append("nrtf".indexOf(text.charAt(at)) < 0 ? text.charAt(at) : "\n\r\t\f".charAt("nrtf".indexOf(text.charAt(at))));
            }
        }
        if (word != null) words.add(word.toString());
        return words;
    }
}
