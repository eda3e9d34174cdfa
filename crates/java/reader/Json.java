import java.util.Arrays;
import java.util.Collection;
import java.util.stream.Collectors;

/** JSON text, in the forms that `src/tree.rs` reads: a struct is a list, and a variant is an object of one. */
record Json(String text) {
    static Json of(Object value) {
        if (value instanceof Json json) return json;
        if (value instanceof Collection<?> all) {
            return new Json(all.stream().map(it -> of(it).text).collect(Collectors.joining(",", "[", "]")));
        }
        if (!(value instanceof CharSequence characters)) return new Json(String.valueOf(value));
        StringBuilder quoted = new StringBuilder("\"");
        characters.codePoints().forEach(it -> {
            if (it < ' ' || it == '"' || it == '\\') quoted.append(String.format("\\u%04x", it));
            else quoted.appendCodePoint(it);
        });
        return new Json(quoted + "\"");
    }

    static Json list(Object... values) {
        return of(Arrays.asList(values));
    }

    static Json variant(String name, Object... fields) {
        if (fields.length == 0) return of(name);
        return new Json("{\"" + name + "\":" + (fields.length == 1 ? of(fields[0]) : list(fields)).text + "}");
    }
}
