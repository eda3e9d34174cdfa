/** What Java has and C has not. */
public class Main {
    public static void main(String[] arguments) {
        Members.run();
        Jumps.run();
        Rows.run();
        Exceptions.run();
        Classes.run();
        Threads.run();
    }
}
