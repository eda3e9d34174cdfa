/** The cases of {@code cases/answers}, in Java. */
public class Main {
    public static void main(String[] arguments) {
        Arithmetic.run();
        Dependences.run();
        Irregular.run();
        Reductions.run();
        Shapes.run();
        Traps.run();
    }
}
