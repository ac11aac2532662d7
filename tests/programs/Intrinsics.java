// Small methods that each call one of the JVM's own routines, and are inlined side by side.
// Usage: java Intrinsics leaves|math|digest|clock SECONDS
import java.lang.management.ManagementFactory;
import java.security.MessageDigest;
import java.util.Arrays;

public class Intrinsics {
    static byte[] from = new byte[30000], to = new byte[30000];
    static int length = from.length;
    static long sink;
    static volatile int seed;

    static void copier() { System.arraycopy(from, 0, to, 0, length); }
    static void filler() { Arrays.fill(from, (byte) 1); }
    static void cheap() { sink = sink * 31 + seed; }
    static void power() { sink += (long) Math.pow(seed + 1.5, 1.3); }

    static void step() {
        cheap();
        copier();
        cheap();
        filler();
        cheap();
        for (int i = 0; i < 9; i++) power();
    }

    static void leaves() {
        for (int i = 0; i < 20000; i++) step();
    }

    static void math() {
        double sum = 0;
        for (int i = 1; i < 30000; i++) sum += Math.pow(i, 1.3) + Math.sin(i) + Math.exp(1.0 / i);
        sink = (long) sum;
    }

    static void digest() throws Exception {
        for (int i = 0; i < 50; i++) sink = MessageDigest.getInstance("SHA-512").digest(from)[0];
    }

    static void clock() {
        for (int i = 0; i < 30000; i++) sink = System.nanoTime();
    }

    public static void main(String[] args) throws Exception {
        double end = Double.parseDouble(args[1]) * 1e9;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end) {
            switch (args[0]) {
                case "leaves": leaves(); break;
                case "math": math(); break;
                case "digest": digest(); break;
                default: clock();
            }
        }
    }
}
