import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;

// Each method's name tells its one caller: only run_a calls run_a_b. Meanwhile classes are loaded,
// compiled and unloaded without end, so that their memory is used again under other names.
// Usage: java CallGraph CPU_SECONDS
public class CallGraph {
    static final int[] numbers = new int[200];
    static final RuntimeException failure = new RuntimeException();
    static volatile long sink;

    public static class Plug_X_00000 implements LongUnaryOperator {
        public long applyAsLong(long x) {
            return run_X_00000(x);
        }

        long run_X_00000(long x) {
            for (int i = 0; i < 8; i++) x = run_X_00000_leaf(x) + run_X_00000_apart(x);
            return x;
        }

        long run_X_00000_leaf(long x) {
            return x * 31 + (x >>> 7);
        }

        long run_X_00000_apart(long x) {
            return x * 33 + (x >>> 5);
        }
    }

    static class Loader extends ClassLoader {
        LongUnaryOperator plug(String template, char caller, int number) throws Exception {
            String part = "_" + caller + "_" + (10000 + number % 90000);
            byte[] bytes = template.replace("_X_00000", part).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> type = defineClass(null, bytes, 0, bytes.length);
            return (LongUnaryOperator) type.getConstructor().newInstance();
        }
    }

    static long run_p(LongUnaryOperator plug, long x) {
        for (int i = 0; i < 30000; i++) x = plug.applyAsLong(x);
        return x;
    }

    static long run_q(LongUnaryOperator plug, long x) {
        for (int i = 0; i < 30000; i++) x = plug.applyAsLong(x) + 1;
        return x;
    }

    // With three receivers a call goes through a stub that has no frame.
    interface Shape {
        long run_virtual_apart(long x);
    }

    static final Shape[] shapes = {x -> x + 1, x -> x * 3, x -> x ^ 5};

    static long run_virtual(long x) {
        for (int i = 0; i < 50000; i++) x = shapes[i % 3].run_virtual_apart(x);
        return x;
    }

    static synchronized long run_locks_apart(long x) {
        System.arraycopy(numbers, 0, numbers, 1, 100 + (int) (x & 63));
        return x + System.nanoTime();
    }

    static long run_locks(long x) {
        for (int i = 0; i < 5000; i++) x = run_locks_apart(x);
        return x;
    }

    static long run_throws_apart(long x) {
        if (x % 64 == 0) throw failure;
        return x * 5;
    }

    static long run_throws(long x) {
        for (int i = 0; i < 10000; i++) {
            try {
                x += run_throws_apart(i);
            } catch (RuntimeException e) {
                x++;
            }
        }
        return x;
    }

    // It is never compiled, so its callers and callees go through the adapters.
    static long run_mixed_interpreted(long a, long b, long c, long d, long e, long f, long g) {
        return run_mixed_interpreted_apart(a, b, c, d, e, f, g, a) + 1;
    }

    static long run_mixed_interpreted_apart(long a, long b, long c, long d, long e, long f, long g,
                                            long h) {
        return a + b + c + d + e + f + g + h;
    }

    static long run_mixed(long x) {
        for (int i = 0; i < 20000; i++) x = run_mixed_interpreted(x, i, 2, 3, 4, 5, 6);
        return x;
    }

    // Before Java 18, reflection calls through native code.
    public static long run_reflects_apart(long x) {
        for (int i = 0; i < 200; i++) x = x * 7 + i;
        return x;
    }

    static long run_reflects(long x) throws Exception {
        Method method = CallGraph.class.getMethod("run_reflects_apart", long.class);
        for (int i = 0; i < 1000; i++) x = (Long) method.invoke(null, x);
        return x;
    }

    static void run(String template, int round) throws Exception {
        long x = run_p(new Loader().plug(template, 'p', round), sink);
        x = run_q(new Loader().plug(template, 'q', round), x);
        sink = run_reflects(run_mixed(run_throws(run_locks(run_virtual(x)))));
    }

    public static void main(String[] args) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = CallGraph.class.getResourceAsStream("CallGraph$Plug_X_00000.class")) {
            for (int next; (next = in.read()) >= 0; ) bytes.write(next);
        }
        String template = bytes.toString("ISO-8859-1");
        java.lang.management.ThreadMXBean clock =
            java.lang.management.ManagementFactory.getThreadMXBean();
        for (int round = 0; clock.getCurrentThreadCpuTime() < Double.valueOf(args[0]) * 1e9; round++) {
            run(template, round);
            if (round % 8 == 7) System.gc();
        }
        System.out.println(
            java.lang.management.ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
