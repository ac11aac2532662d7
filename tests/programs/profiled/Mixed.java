// Computes, allocates, waits for a lock and recurses past JFR's depth. Usage: java Mixed SECONDS
import java.util.ArrayList;
import java.util.List;

public class Mixed {
    static final Object lock = new Object();
    static volatile Object sink;

    static int step(int x) {
        return x * 31 ^ (x >> 3);
    }

    static int compute(int x) {
        for (int i = 0; i < 100000; i++) x = step(x + i);
        return x;
    }

    static void allocate() {
        List<String> names = new ArrayList<>();
        for (int i = 0; i < 2000; i++) names.add("n" + i);
        names.sort((a, b) -> b.compareTo(a));
        sink = names;
    }

    static int descend(int depth) {
        return depth == 0 ? compute(1) : descend(depth - 1) + 1;
    }

    static void hold() {
        synchronized (lock) {
            try {
                Thread.sleep(100);
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }
    }

    static void contend() throws InterruptedException {
        Thread holder = new Thread(Mixed::hold);
        holder.start();
        while (holder.isAlive() && holder.getState() != Thread.State.TIMED_WAITING) Thread.sleep(1);
        synchronized (lock) {
            sink = holder;
        }
    }

    static void work(double seconds) {
        long end = System.nanoTime() + (long) (seconds * 1e9);
        for (int i = 0; System.nanoTime() < end; i++) {
            sink = compute(i) + descend(100);
            allocate();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        for (int i = 0; i < 3; i++) contend();
        new Thread(() -> work(Double.parseDouble(args[0])), "w\u00f6rker \ud83d\ude00").start();
    }
}
