import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;

/** Allocations and waits whose truth is known. It prints the bytes allocated, or the time waited. */
public class Planted {
    static final class Ledger {}

    static final int ROUNDS = 400_000, WORKERS = 3, TURNS = 40;
    static final List<Object> kept = new ArrayList<>();
    static final Ledger monitor = new Ledger();
    static final ReentrantLock lock = new ReentrantLock(true);
    static final AtomicLong waited = new AtomicLong();
    static volatile Object last;

    // An array's header takes 16 bytes.
    static void large() {
        last = new byte[3000 - 16];
    }

    static void small() {
        last = new int[(1000 - 16) / 4];
    }

    static void leak() {
        kept.add(new long[(160 - 16) / 8]);
    }

    static void allocate() {
        for (int round = 0; round < ROUNDS; round++) {
            large();
            small();
            leak();
        }
        System.out.println(ROUNDS * (3000L + 1000 + 160));
    }

    static void onMonitor() throws InterruptedException {
        long start = System.nanoTime();
        synchronized (monitor) {
            waited.addAndGet(System.nanoTime() - start);
            Thread.sleep(2);
        }
    }

    static void onLock() throws InterruptedException {
        long start = System.nanoTime();
        lock.lock();
        waited.addAndGet(System.nanoTime() - start);
        Thread.sleep(2);
        lock.unlock();
    }

    static Object contend(boolean takesMonitor) throws InterruptedException {
        for (int turn = 0; turn < TURNS; turn++) {
            if (takesMonitor)
                onMonitor();
            else
                onLock();
            Thread.sleep(1);
        }
        return null;
    }

    static void waitForLocks(ExecutorService pool, String which) throws Exception {
        ExecutorService idle = Executors.newFixedThreadPool(1);
        idle.submit(() -> 0).get();
        List<Future<Object>> jobs = new ArrayList<>();
        for (int i = 0; i < WORKERS; i++) {
            if (!which.equals("lock"))
                jobs.add(pool.submit(() -> contend(true)));
            if (!which.equals("monitor"))
                jobs.add(pool.submit(() -> contend(false)));
        }
        for (Future<Object> job : jobs)
            job.get();
        pool.shutdown();
        idle.shutdown();
        System.out.println(waited.getAndSet(0));
    }

    static void run(String mode) throws Exception {
        if (mode.equals("alloc"))
            allocate();
        else if (mode.equals("virtual"))
            waitForLocks((ExecutorService) Executors.class
                .getMethod("newVirtualThreadPerTaskExecutor").invoke(null), "both");
        else
            waitForLocks(Executors.newCachedThreadPool(), mode);
    }

    /** Without arguments, each line of input is one. */
    public static void main(String[] arguments) throws Exception {
        for (String mode : arguments)
            run(mode);
        if (arguments.length > 0)
            return;
        System.out.println("ready");
        for (java.util.Scanner lines = new java.util.Scanner(System.in); lines.hasNextLine();)
            run(lines.nextLine());
    }
}
