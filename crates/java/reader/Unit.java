import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.io.IOException;
import java.util.*;
import javax.lang.model.element.*;
import javax.lang.model.type.*;
import javax.lang.model.util.Elements;
import javax.lang.model.util.Types;

/** One source file: its bodies of code, and the variables, fields and classes that they name. */
final class Unit {
    private static final Map<TypeKind, String> SCALARS = Map.of(
            TypeKind.BOOLEAN, "Bool", TypeKind.BYTE, "I8", TypeKind.CHAR, "U16", TypeKind.SHORT, "I16",
            TypeKind.INT, "I32", TypeKind.LONG, "I64", TypeKind.FLOAT, "F32", TypeKind.DOUBLE, "F64");

    final Trees trees;
    final Elements elements;
    final Types types;
    final CompilationUnitTree tree;
    final Uses uses;
    private final boolean hasNests;
    /** Methods, lambdas and initialisers. */
    private final List<TreePath> bodies = new ArrayList<>();
    private final Map<Element, Integer> methods = new HashMap<>();
    private final Map<Element, Integer> variables = new LinkedHashMap<>(), classes = new LinkedHashMap<>();

    Unit(JavacTask task, CompilationUnitTree tree, boolean hasNests) {
        this.hasNests = hasNests;
        trees = Trees.instance(task);
        elements = task.getElements();
        types = task.getTypes();
        this.tree = tree;
        uses = new Uses(this);
    }

    Json describe(boolean isGiven) throws IOException {
        uses.scan(tree, null);
        new TreePathScanner<Void, Void>() {
            @Override
            public Void scan(Tree node, Void none) {
                boolean isInitialiser = node instanceof BlockTree && getCurrentPath().getLeaf() instanceof ClassTree;
                boolean isLambda = node instanceof LambdaExpressionTree lambda && lambda.getBody() instanceof BlockTree;
                if ((isInitialiser || isLambda || node instanceof MethodTree method && method.getBody() != null) && end(node) > 0) {
                    TreePath path = new TreePath(getCurrentPath(), node);
                    if (node instanceof MethodTree) methods.put(trees.getElement(path), bodies.size());
                    bodies.add(path);
                }
                return super.scan(node, none);
            }
        }.scan(new TreePath(tree), null);
        List<Json> code = bodies.stream().map(this::body).toList();
        List<Json> named = new ArrayList<>();
        for (Element variable : List.copyOf(variables.keySet())) named.add(describe((VariableElement) variable));
        List<String> classNames = new ArrayList<>();
        for (Element type : classes.keySet()) classNames.add(nameOf((TypeElement) type));
        String inPackage = tree.getPackageName() == null ? "" : tree.getPackageName().toString();
        return Json.list(tree.getSourceFile().getName(), isGiven, inPackage, tree.getSourceFile().getCharContent(true), code, named, classNames);
    }

    private Json body(TreePath path) {
        Statements statements = new Statements(this);
        int owner = number(enclosing(path).get(0));
        if (!(path.getLeaf() instanceof MethodTree method)) {
            TreePath block = path.getLeaf() instanceof LambdaExpressionTree lambda ? new TreePath(path, lambda.getBody()) : path;
            String name = block == path ? "initialiser" : "lambda";
            return Json.list(name, span(path.getLeaf()), owner, false, true, List.of(), null, statements.of(block));
        }
        ExecutableElement element = (ExecutableElement) trees.getElement(path);
        Set<Modifier> modifiers = element.getModifiers();
        Json result = element.getReturnType().getKind() == TypeKind.VOID ? Json.of("Void") : type(element.getReturnType());
        return Json.list(method.getName(), span(method), owner, modifiers.contains(Modifier.STATIC), modifiers.contains(Modifier.PRIVATE),
                element.getParameters().stream().map(this::variable).toList(), result, statements.of(new TreePath(path, method.getBody())));
    }

    private Json describe(VariableElement variable) {
        Uses.Record record = uses.of(variable);
        VariableTree declaration = record.declaration == null ? null : (VariableTree) record.declaration.getLeaf();
        boolean isLocal = variable.getKind() == ElementKind.LOCAL_VARIABLE;
        boolean isBare = isLocal && declaration != null && declaration.getInitializer() == null && !isLoopVariable(record.declaration);
        Json table = null;
        boolean isFixed = isLocal || variable.getModifiers().containsAll(Set.of(Modifier.STATIC, Modifier.FINAL));
        if (isFixed && declaration != null && !record.isChanged && !record.escapes && declaration.getInitializer() instanceof NewArrayTree list
                && list.getInitializers() != null && uses.areConstants(new TreePath(record.declaration, list))) {
            table = new Expressions(this, null).all(new TreePath(record.declaration, list), list.getInitializers());
        }
        Json field = variable.getKind().isField() ? Json.list(ownerOf(variable), variable.getModifiers().contains(Modifier.PRIVATE)) : null;
        return Json.list(variable.getSimpleName(), type(variable.asType()), declaration == null ? null : span(declaration), isBare,
                record.isChanged, record.reads, record.resets, table, field);
    }

    /** The class to cast an object to, to reach a field. Null if there is none. */
    String ownerOf(VariableElement field) {
        TypeElement owner = (TypeElement) field.getEnclosingElement();
        boolean isOutOfReach = field.getModifiers().contains(Modifier.PROTECTED) && !field.getModifiers().contains(Modifier.STATIC)
                && !elements.getPackageOf(owner).equals(trees.getElement(new TreePath(tree)));
        return isOutOfReach ? null : nameOf(owner);
    }

    boolean isSubtype(TypeElement type, TypeElement other) {
        return types.isSubtype(types.erasure(type.asType()), types.erasure(other.asType()));
    }

    /** Whether javac may add a method for a nested class to reach a field, and so change how its objects are serialised. */
    boolean hasFragileAccess(VariableElement field) {
        TypeElement owner = (TypeElement) field.getEnclosingElement();
        return !hasNests && field.getModifiers().contains(Modifier.PRIVATE) && isSubtype(owner, elements.getTypeElement("java.io.Serializable"))
                && owner.getEnclosedElements().stream().noneMatch(it -> it.getSimpleName().contentEquals("serialVersionUID"));
    }

    private static boolean isLoopVariable(TreePath declaration) {
        return declaration.getParentPath().getLeaf() instanceof EnhancedForLoopTree;
    }

    /** How code in the file can name a class. */
    private static String nameOf(TypeElement type) {
        return type.getQualifiedName().isEmpty() ? null : type.getQualifiedName().toString();
    }

    int variable(Element element) {
        return variables.computeIfAbsent(element, it -> variables.size());
    }

    int number(TypeElement type) {
        return classes.computeIfAbsent(type, it -> classes.size());
    }

    /** Null unless its code is in this file. Code from another could change without this one being compiled again. */
    Integer method(Element element) {
        return methods.get(element);
    }

    boolean declares(Element element) {
        TreePath path = trees.getPath(element);
        return path != null && path.getCompilationUnit() == tree;
    }

    /** The classes around a node, the innermost first. */
    List<TypeElement> enclosing(TreePath path) {
        List<TypeElement> all = new ArrayList<>();
        for (; path != null; path = path.getParentPath()) if (path.getLeaf() instanceof ClassTree) all.add((TypeElement) trees.getElement(path));
        return all;
    }

    static Json type(TypeMirror type) {
        String kind = "Number";
        for (String deeper : List.of("Array", "Rows")) {
            if (type != null && type.getKind() == TypeKind.ARRAY) {
                type = ((ArrayType) type).getComponentType();
                kind = deeper;
            }
        }
        return type != null && SCALARS.containsKey(type.getKind()) ? Json.variant(kind, SCALARS.get(type.getKind())) : Json.of("Object");
    }

    long start(Tree node) {
        return Math.max(0, trees.getSourcePositions().getStartPosition(tree, node));
    }

    long end(Tree node) {
        return Math.max(0, trees.getSourcePositions().getEndPosition(tree, node));
    }

    Json span(Tree node) {
        return Json.list(start(node), Math.max(start(node), end(node)));
    }
}
