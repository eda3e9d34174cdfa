import com.sun.source.tree.*;
import com.sun.source.util.TreePath;
import com.sun.source.util.TreePathScanner;
import java.util.*;
import javax.lang.model.element.*;

/** How a file uses each variable and field. */
final class Uses extends TreePathScanner<Void, Void> {
    static final class Record {
        TreePath declaration;
        /** Whether it is assigned anywhere but in its declaration. */
        boolean isChanged;
        /** For an array, whether anything is done with it but reading its elements and its length. */
        boolean escapes;
        final List<Long> reads = new ArrayList<>();
        /** The `for` statements that start by assigning it, without reading it. */
        final List<Json> resets = new ArrayList<>();
    }

    private final Unit unit;
    private final Map<Element, Record> records = new HashMap<>();

    Uses(Unit unit) {
        this.unit = unit;
    }

    Record of(Element variable) {
        return records.computeIfAbsent(variable, it -> new Record());
    }

    @Override
    public Void visitVariable(VariableTree node, Void none) {
        of(unit.trees.getElement(getCurrentPath())).declaration = getCurrentPath();
        return super.visitVariable(node, none);
    }

    @Override
    public Void visitIdentifier(IdentifierTree node, Void none) {
        return note();
    }

    @Override
    public Void visitMemberSelect(MemberSelectTree node, Void none) {
        note();
        return super.visitMemberSelect(node, none);
    }

    private Void note() {
        if (!(unit.trees.getElement(getCurrentPath()) instanceof VariableElement variable)) return null;
        Record record = of(variable);
        TreePath use = outermost(getCurrentPath()), user = use.getParentPath();
        record.isChanged |= isAssigned(use);
        if (!(user.getLeaf() instanceof AssignmentTree && isAssigned(use))) record.reads.add(unit.start(use.getLeaf()));
        boolean readsElement = user.getLeaf() instanceof ArrayAccessTree && !isAssigned(outermost(user));
        boolean readsLength = user.getLeaf() instanceof MemberSelectTree select && select.getIdentifier().contentEquals("length");
        record.escapes |= !readsElement && !readsLength && !(user.getLeaf() instanceof EnhancedForLoopTree);
        return null;
    }

    @Override
    public Void visitForLoop(ForLoopTree node, Void none) {
        super.visitForLoop(node, none);
        for (StatementTree first : node.getInitializer()) {
            if (first instanceof ExpressionStatementTree statement && statement.getExpression() instanceof AssignmentTree assignment) {
                Record record = of(unit.trees.getElement(new TreePath(getCurrentPath(), assignment.getVariable())));
                if (record.reads.stream().noneMatch(at -> unit.start(node) <= at && at < unit.end(first))) record.resets.add(unit.span(node));
            }
        }
        return null;
    }

    /** With the parentheses around it. */
    private static TreePath outermost(TreePath path) {
        while (path.getParentPath().getLeaf() instanceof ParenthesizedTree) path = path.getParentPath();
        return path;
    }

    private static boolean isAssigned(TreePath path) {
        Tree user = path.getParentPath().getLeaf();
        return user instanceof AssignmentTree plain && plain.getVariable() == path.getLeaf()
                || user instanceof CompoundAssignmentTree compound && compound.getVariable() == path.getLeaf()
                || user instanceof UnaryTree && user.getKind().name().endsWith("CREMENT");
    }

    /** Whether the elements of an initialiser are made of nothing but constants and operators. */
    boolean areConstants(TreePath list) {
        return ((NewArrayTree) list.getLeaf()).getInitializers().stream().allMatch(it -> isConstant(new TreePath(list, it)));
    }

    private boolean isConstant(TreePath path) {
        Tree node = path.getLeaf();
        if (node instanceof ParenthesizedTree it) return isConstant(new TreePath(path, it.getExpression()));
        if (node instanceof UnaryTree it) return isConstant(new TreePath(path, it.getExpression()));
        if (node instanceof TypeCastTree it) return isConstant(new TreePath(path, it.getExpression()));
        if (node instanceof BinaryTree it) return isConstant(new TreePath(path, it.getLeftOperand())) && isConstant(new TreePath(path, it.getRightOperand()));
        return node instanceof LiteralTree || unit.trees.getElement(path) instanceof VariableElement it && it.getConstantValue() != null;
    }

    /** Whether a class can be initialised at any time without anything showing it. */
    boolean isQuiet(TypeElement type) {
        if (!unit.declares(type) || type.getKind() == ElementKind.ENUM || !type.getSuperclass().toString().matches("none|java.lang.(Object|Record)")) return false;
        TreePath path = unit.trees.getPath(type);
        for (Tree member : ((ClassTree) path.getLeaf()).getMembers()) {
            if (member instanceof BlockTree block && block.isStatic()) return false;
            if (!(member instanceof VariableTree field) || field.getInitializer() == null) continue;
            TreePath declaration = new TreePath(path, field), value = new TreePath(declaration, field.getInitializer());
            boolean isPlain = field.getInitializer() instanceof NewArrayTree array
                    ? (array.getInitializers() == null || areConstants(value)) && array.getDimensions().stream().allMatch(it -> isConstant(new TreePath(value, it)))
                    : isConstant(value);
            if (!isPlain && unit.trees.getElement(declaration).getModifiers().contains(Modifier.STATIC)) return false;
        }
        return true;
    }
}
