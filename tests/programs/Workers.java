// Threads with long names, and on Java 21 virtual ones. Each computes until standard input ends,
// or for the CPU time that is given. Usage: java Workers named|virtual [SECONDS]
import java.lang.management.ManagementFactory;

public class Workers {
    static volatile long sink;

    static long leaf(long x) {
        for (int i = 0; i < 100000; i++) x = x * 6364136223846793005L + (x >>> 7);
        return x;
    }

    static long level(int depth, long x) {
        if (depth > 0) return level(depth - 1, x) + 1;
        for (int i = 0; i < 20; i++) {
            Thread.yield();
            x = leaf(x);
        }
        return x;
    }

    static void handleRequests() {
        for (;;) sink = level(150, sink);
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 2; i++) {
            Runnable work = Workers::handleRequests;
            if (args[0].equals("virtual")) {
                Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work);
            } else {
                new Thread(work, "order-service-worker-\u00e9\u20ac-" + i).start();
            }
        }
        System.out.println("started");
        com.sun.management.OperatingSystemMXBean system =
            (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        if (args.length == 1) System.in.read();
        while (args.length > 1 && system.getProcessCpuTime() < Double.valueOf(args[1]) * 1e9) {
            Thread.sleep(20);
        }
        System.exit(0);
    }
}
