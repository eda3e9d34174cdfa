class Classes {
    static void run() {
        int[] a = new int[Data.N];
        Data.show("nested", () -> Loud.Nested.twice(a), a);
        for (Base each : new Base[] {new Base(), new Overrides()}) Data.show("apply", () -> each.apply(a), a);
        Data.show("inherited", () -> new Keeps().inherited(a), a);
        Data.show("throughField", () -> new Keeps().throughField(a), a);
        Data.show("hidden", () -> new Hides().hidden(a), a);
        Data.show("early", () -> Early.wasEarly);
        double[] signs = new double[Data.N];
        Data.show("strictSign", () -> strictSign(Double.longBitsToDouble(-1), signs), signs);
    }

    // runs: anywhere
    static void strictSign(double sign, double[] a) {
        for (int i = 0; i < a.length; i++) a[i] = StrictMath.copySign(i, sign);
    }
}

class Loud {
    static {
        System.out.println("initialised");
    }

    static int doubled(int x) {
        return 2 * x;
    }

    static class Nested {
        // runs: in order
        static void twice(int[] a) {
            for (int i = 0; i < a.length; i++) a[i] = doubled(i);
        }
    }
}

class Base {
    Base other;

    int f(int x) {
        return x + 1;
    }

    // runs: anywhere
    void apply(int[] a) {
        for (int i = 0; i < a.length; i++) a[i] = f(i);
    }

    // runs: anywhere
    void inherited(int[] a) {
        for (int i = 0; i < a.length; i++) a[i] += f(i);
    }
}

class Overrides extends Base {
    @Override
    int f(int x) {
        return 100;
    }
}

class Keeps extends Base {
    // runs: in order
    void throughField(int[] a) {
        other = new Overrides();
        for (int i = 0; i < a.length; i++) a[i] = super.other.f(i);
    }
}

class Hides extends java.io.ByteArrayOutputStream {
    int count = 55;

    // runs: in order
    void hidden(int[] a) {
        for (int i = 0; i < a.length; i++) a[i] = super.count;
    }
}

class Early {
    static boolean wasEarly;

    static {
        try {
            look(new int[Data.N]);
        } catch (NullPointerException expected) {
            wasEarly = true;
        }
    }

    private static final int[] TABLE = {1, 2};

    // runs: in order
    static void look(int[] a) {
        for (int i = 0; i < a.length; i++) a[i] = TABLE[i & 1];
    }
}
