// Small methods that each call one of the JVM's own routines, and are inlined side by side.
// Usage: java Intrinsics leaves|math|digest|socket|deoptimize|clock SECONDS
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.security.MessageDigest;
import java.util.Arrays;

public class Intrinsics {
    static byte[] from = new byte[30000], to = new byte[30000];
    static int length = from.length;
    static long sink;
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 0));
    static final MethodHandle TARGET = SITE.dynamicInvoker();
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

    static void socket() throws Exception {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
             Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
             Socket peer = server.accept()) {
            client.setTcpNoDelay(true);
            for (int i = 0; i < 5000; i++) {
                client.getOutputStream().write(from, 0, 1000);
                sink += peer.getInputStream().read(to);
            }
        }
    }

    // Each of these frames is compiled for one target, and deoptimized when it is returned to.
    static int descend(int depth, boolean changes) throws Throwable {
        if (depth == 0 && changes) SITE.setTarget(MethodHandles.constant(int.class, (int) sink++));
        return (depth > 0 ? descend(depth - 1, changes) : 0) + (int) TARGET.invokeExact();
    }

    static void deoptimize() throws Throwable {
        for (int i = 0; i <= 20; i++) descend(2000, i == 20);
    }

    public static void main(String[] args) throws Throwable {
        double end = Double.parseDouble(args[1]) * 1e9;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end) {
            switch (args[0]) {
                case "leaves": leaves(); break;
                case "math": math(); break;
                case "digest": digest(); break;
                case "socket": socket(); break;
                case "deoptimize": deoptimize(); break;
                default: clock();
            }
        }
    }
}
