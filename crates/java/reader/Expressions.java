import com.sun.source.tree.*;
import com.sun.source.util.TreePath;
import java.util.List;
import javax.lang.model.element.*;

/** Describes expressions, with the types and names that javac has found. */
final class Expressions {
    private static final int DEEPEST = 200;
    private static final String LIBRARY = "java\\.(lang\\.(Math|StrictMath|Integer|Long|Float|Double|Byte|Short|System)|util\\.Arrays)";

    private final Unit unit;
    private final Statements statements;
    private int depth;

    Expressions(Unit unit, Statements statements) {
        this.unit = unit;
        this.statements = statements;
    }

    Json child(TreePath parent, Tree node) {
        if (node == null) return null;
        TreePath path = new TreePath(parent, node);
        if (node instanceof ParenthesizedTree it) return child(path, it.getExpression());
        Json kind = ++depth > DEEPEST ? other("its expressions nest more than " + DEEPEST + " deep") : kind(path);
        depth--;
        return Json.list(unit.span(node), Unit.type(unit.trees.getTypeMirror(path)), kind);
    }

    Json all(TreePath parent, List<? extends Tree> nodes) {
        return Json.of(nodes.stream().map(it -> child(parent, it)).toList());
    }

    private static Json other(String reason) {
        return Json.variant("Other", reason);
    }

    private static Json constant(Object value) {
        if (value instanceof Float it) return Json.variant("Constant", Float.floatToRawIntBits(it));
        if (value instanceof Double it) return Json.variant("Constant", Double.doubleToRawLongBits(it));
        if (value instanceof Number it) return Json.variant("Constant", it.longValue());
        if (value instanceof Character it) return Json.variant("Constant", (int) it);
        if (value instanceof Boolean it) return Json.variant("Constant", it ? 1 : 0);
        return value == null ? Json.variant("Null") : other("it uses a string");
    }

    private Json kind(TreePath path) {
        Tree node = path.getLeaf();
        String operator = node.getKind().name();
        if (node instanceof LiteralTree it) return constant(it.getValue());
        if (node instanceof IdentifierTree || node instanceof MemberSelectTree) return name(path);
        if (node instanceof ArrayAccessTree it) return Json.variant("Index", child(path, it.getExpression()), child(path, it.getIndex()));
        if (node instanceof UnaryTree it) return Json.variant("Unary", operator, child(path, it.getExpression()));
        if (node instanceof BinaryTree it) return Json.variant("Binary", operator, child(path, it.getLeftOperand()), child(path, it.getRightOperand()));
        if (node instanceof AssignmentTree it) return Json.variant("Assign", child(path, it.getVariable()), child(path, it.getExpression()));
        if (node instanceof CompoundAssignmentTree it) {
            return Json.variant("Update", operator.replace("_ASSIGNMENT", ""), child(path, it.getVariable()), child(path, it.getExpression()));
        }
        if (node instanceof TypeCastTree it) return Json.variant("Cast", child(path, it.getExpression()));
        if (node instanceof ConditionalExpressionTree it) {
            return Json.variant("Choose", child(path, it.getCondition()), child(path, it.getTrueExpression()), child(path, it.getFalseExpression()));
        }
        if (node instanceof SwitchExpressionTree it) return Json.variant("Switch", statements.choice(path, it.getExpression(), it.getCases()));
        if (node instanceof MethodInvocationTree it) return call(path, it);
        if (node instanceof NewArrayTree it) {
            return it.getInitializers() == null ? Json.variant("New", child(path, it.getDimensions().get(0))) : Json.variant("List", all(path, it.getInitializers()));
        }
        return other("it makes or tests an object");
    }

    private Json name(TreePath path) {
        MemberSelectTree select = path.getLeaf() instanceof MemberSelectTree it ? it : null;
        if (select != null && unit.trees.getTypeMirror(new TreePath(path, select.getExpression())) instanceof javax.lang.model.type.ArrayType
                && select.getIdentifier().contentEquals("length")) {
            return Json.variant("Length", child(path, select.getExpression()));
        }
        if (!(unit.trees.getElement(path) instanceof VariableElement variable)) return other("it uses a class as a value");
        String name = variable.getSimpleName().toString();
        if (name.equals("this") || name.equals("super")) return Json.variant("This", unit.number((TypeElement) variable.getEnclosingElement()));
        if (name.equals("class")) return other("it uses a class as a value");
        if (variable.getConstantValue() != null && !hasValueBefore(path)) return constant(variable.getConstantValue());
        if (!variable.getKind().isField()) return Json.variant("Local", unit.variable(variable));
        if (variable.getModifiers().contains(Modifier.VOLATILE)) return other("`" + name + "` is volatile");
        if (isSuper(path) && unit.ownerOf(variable) == null) return other("`" + name + "` can be named only through `super`");
        if (unit.hasFragileAccess(variable)) return other("before Java 11, to use the private `" + name + "` anew may change a `serialVersionUID`");
        Json obstacle = obstacleTo(variable, path);
        return obstacle != null ? obstacle : Json.variant("Field", unit.variable(variable), receiver(variable, path));
    }

    private static boolean isSuper(TreePath member) {
        return member.getLeaf() instanceof MemberSelectTree select && select.getExpression().toString().matches("(.*\\.)?super");
    }

    /** Whether a member is named through something that has to be evaluated. */
    private boolean hasValueBefore(TreePath member) {
        if (!(member.getLeaf() instanceof MemberSelectTree select)) return false;
        Tree before = select.getExpression();
        boolean isName = before instanceof IdentifierTree || before instanceof MemberSelectTree;
        return !(isName && unit.trees.getElement(new TreePath(member, before)) instanceof TypeElement) && !before.toString().equals("this");
    }

    /** Why a static member cannot be used before the loop would use it. */
    private Json obstacleTo(Element member, TreePath path) {
        if (!member.getModifiers().contains(Modifier.STATIC)) return null;
        TypeElement owner = (TypeElement) member.getEnclosingElement();
        if (hasValueBefore(path)) return other("it names the static `" + member.getSimpleName() + "` through an object");
        for (TypeElement it : unit.enclosing(path)) {
            if (it.equals(owner) || owner.getKind().isClass() && unit.isSubtype(it, owner)) return null;
            // Its code can run before the class around it is initialised.
            if (it.getModifiers().contains(Modifier.STATIC)) break;
        }
        return unit.uses.isQuiet(owner) ? null
                : other("`" + member.getSimpleName() + "` is a member of `" + owner.getSimpleName() + "`, whose static initialiser may not have run yet");
    }

    /** The object that a member belongs to; null if it is static. */
    private Json receiver(Element member, TreePath path) {
        if (member.getModifiers().contains(Modifier.STATIC)) return null;
        if (path.getLeaf() instanceof MemberSelectTree select) return child(path, select.getExpression());
        Json self = unit.enclosing(path).stream()
                .filter(it -> it.equals(member.getEnclosingElement()) || inherits(it, member))
                .map(it -> Json.variant("This", unit.number(it)))
                .findFirst()
                .orElse(other("it is not clear whose `" + member.getSimpleName() + "` it uses"));
        return Json.list(unit.span(path.getLeaf()), Json.of("Object"), self);
    }

    private boolean inherits(TypeElement type, Element member) {
        return !member.getModifiers().contains(Modifier.PRIVATE) && unit.elements.getAllMembers(type).contains(member);
    }

    private Json call(TreePath path, MethodInvocationTree call) {
        TreePath select = new TreePath(path, call.getMethodSelect());
        if (!(unit.trees.getElement(select) instanceof ExecutableElement method)) return other("it calls something unknown");
        TypeElement owner = (TypeElement) method.getEnclosingElement();
        String name = owner.getSimpleName() + "." + method.getSimpleName();
        boolean isStatic = method.getModifiers().contains(Modifier.STATIC);
        if (isStatic && owner.getQualifiedName().toString().matches(LIBRARY) && !hasValueBefore(select)) {
            return Json.variant("Library", name, method.getParameters().stream().map(it -> Unit.type(it.asType())).toList(), all(path, call.getArguments()));
        }
        Integer number = unit.method(method);
        if (number == null) return other("it calls `" + name + "`, whose code is not in this file");
        if (method.isVarArgs() || method.getModifiers().contains(Modifier.SYNCHRONIZED) || method.getKind() != ElementKind.METHOD) {
            return other("it calls `" + name + "`, which is a constructor, is `synchronized`, or takes any number of arguments");
        }
        boolean isFinal = isStatic || method.getModifiers().contains(Modifier.PRIVATE) || method.getModifiers().contains(Modifier.FINAL)
                || owner.getModifiers().contains(Modifier.FINAL) || isSuper(select);
        Json obstacle = obstacleTo(method, select);
        return obstacle != null ? obstacle : Json.variant("Call", number, receiver(method, select), isFinal, all(path, call.getArguments()));
    }
}
