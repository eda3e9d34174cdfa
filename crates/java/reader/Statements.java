import com.sun.source.tree.*;
import com.sun.source.util.TreePath;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import javax.lang.model.element.Name;

/** Describes statements. A jump names its target by where that starts. */
final class Statements {
    private static final int DEEPEST = 200;

    private final Unit unit;
    private final Expressions expressions;
    private int depth;

    Statements(Unit unit) {
        this.unit = unit;
        expressions = new Expressions(unit, this);
    }

    Json of(TreePath path) {
        Json kind = ++depth > DEEPEST ? other("its statements nest more than " + DEEPEST + " deep", List.of()) : kind(path);
        depth--;
        return Json.list(unit.span(path.getLeaf()), kind);
    }

    private Json child(TreePath path, Tree node) {
        return node == null ? null : of(new TreePath(path, node));
    }

    private List<Json> all(TreePath path, List<? extends Tree> nodes) {
        return nodes.stream().map(it -> child(path, it)).toList();
    }

    private static Json other(String reason, List<Json> inner) {
        return Json.variant("Other", reason, inner);
    }

    private Json kind(TreePath path) {
        Tree node = path.getLeaf();
        if (node instanceof ExpressionStatementTree it) return Json.variant("Effect", expressions.child(path, it.getExpression()));
        if (node instanceof VariableTree it) return Json.variant("Declare", unit.variable(unit.trees.getElement(path)), expressions.child(path, it.getInitializer()));
        if (node instanceof BlockTree it) return Json.variant("Block", all(path, it.getStatements()));
        if (node instanceof EmptyStatementTree) return Json.variant("Block", List.of());
        if (node instanceof IfTree it) {
            return Json.variant("If", expressions.child(path, it.getCondition()), child(path, it.getThenStatement()), child(path, it.getElseStatement()));
        }
        if (node instanceof ForLoopTree it) {
            Json head = Json.variant("Counted", all(path, it.getInitializer()), expressions.child(path, it.getCondition()), all(path, it.getUpdate()));
            return loop(path, head, it.getStatement());
        }
        if (node instanceof WhileLoopTree it) return loop(path, Json.variant("Counted", List.of(), expressions.child(path, it.getCondition()), List.of()), it.getStatement());
        if (node instanceof DoWhileLoopTree it) return loop(path, Json.variant("Tail", expressions.child(path, it.getCondition())), it.getStatement());
        if (node instanceof EnhancedForLoopTree it) {
            int variable = unit.variable(unit.trees.getElement(new TreePath(path, it.getVariable())));
            return loop(path, Json.variant("Each", variable, expressions.child(path, it.getExpression())), it.getStatement());
        }
        if (node instanceof LabeledStatementTree it) return Json.variant("Labelled", child(path, it.getStatement()));
        if (node instanceof SwitchTree it) return Json.variant("Switch", choice(path, it.getExpression(), it.getCases()));
        if (node instanceof BreakTree it) {
            return Json.variant("Break", target(path, it.getLabel(), around -> isLoop(around) || around instanceof SwitchTree), it.getLabel());
        }
        if (node instanceof ContinueTree it) return Json.variant("Continue", target(path, it.getLabel(), Statements::isLoop), it.getLabel());
        if (node instanceof YieldTree it) return result(path, it.getValue());
        if (node instanceof ReturnTree it) return Json.variant("Return", Json.of(expressions.child(path, it.getExpression())));
        if (node instanceof ThrowTree) return Json.variant("Throw");
        if (node instanceof AssertTree it) return Json.variant("Assert", expressions.child(path, it.getCondition()));
        if (node instanceof SynchronizedTree it) return other("it is `synchronized`", List.of(child(path, it.getBlock())));
        if (!(node instanceof TryTree it)) return other("it declares a class", List.of());
        List<Json> blocks = new ArrayList<>(List.of(child(path, it.getBlock())));
        for (CatchTree handler : it.getCatches()) blocks.add(child(new TreePath(path, handler), handler.getBlock()));
        if (it.getFinallyBlock() != null) blocks.add(child(path, it.getFinallyBlock()));
        return other("it has a `try`", blocks);
    }

    private Json result(TreePath path, ExpressionTree value) {
        return Json.variant("Yield", target(path, null, around -> around instanceof SwitchExpressionTree), expressions.child(path, value));
    }

    private Json loop(TreePath path, Json head, StatementTree body) {
        TreePath labelled = path;
        while (labelled.getParentPath().getLeaf() instanceof LabeledStatementTree) labelled = labelled.getParentPath();
        return Json.variant("Loop", Json.list(unit.start(labelled.getLeaf()), head, child(path, body)));
    }

    Json choice(TreePath path, ExpressionTree selector, List<? extends CaseTree> cases) {
        List<Json> arms = new ArrayList<>();
        for (CaseTree arm : cases) {
            TreePath inside = new TreePath(path, arm);
            boolean isRule = arm.getCaseKind() == CaseTree.CaseKind.RULE;
            List<Json> body = !isRule ? all(inside, arm.getStatements())
                    : List.of(arm.getBody() instanceof ExpressionTree value ? ruleValue(inside, value) : child(inside, arm.getBody()));
            arms.add(Json.list(expressions.all(inside, arm.getExpressions()), body, isRule));
        }
        return Json.list(expressions.child(path, selector), arms);
    }

    private Json ruleValue(TreePath arm, ExpressionTree value) {
        boolean isUsed = arm.getParentPath().getLeaf() instanceof SwitchExpressionTree;
        return Json.list(unit.span(value), isUsed ? result(arm, value) : Json.variant("Effect", expressions.child(arm, value)));
    }

    private static boolean isLoop(Tree node) {
        return node instanceof ForLoopTree || node instanceof EnhancedForLoopTree || node instanceof WhileLoopTree || node instanceof DoWhileLoopTree;
    }

    /** A label on a loop stands for the loop. */
    private long target(TreePath path, Name label, Predicate<Tree> isUnlabelledTarget) {
        for (Tree around : path) {
            if (label == null && isUnlabelledTarget.test(around)) return unit.start(around);
            if (around instanceof LabeledStatementTree labelled && labelled.getLabel().equals(label)) {
                Tree inner = labelled;
                while (inner instanceof LabeledStatementTree further) inner = further.getStatement();
                return unit.start(isLoop(inner) ? inner : around);
            }
        }
        throw new IllegalStateException("a jump has no target");
    }
}
