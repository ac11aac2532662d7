import java.util.concurrent.CyclicBarrier;

/** Hangs in each of the usual ways at once. */
public class Hang {
    static final CyclicBarrier bothHoldOne = new CyclicBarrier(3);
    static volatile long turns;

    static void meet() {
        try {
            bothHoldOne.await();
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    static void take_both(Object mine, Object other) {
        synchronized (mine) {
            meet();
            synchronized (other) { turns++; } // deadlock
        }
    }

    static void spin() {
        while (true) turns++; // spin
    }

    static void nap() throws InterruptedException {
        System.out.println("ready");
        Thread.sleep(1000000); // sleep
    }

    public static void main(String[] arguments) throws InterruptedException {
        Object first = new Object(), second = new Object();
        new Thread(() -> take_both(first, second), "a thread with a long name").start();
        new Thread(() -> take_both(second, first), "its rival").start();
        meet();
        new Thread(Hang::spin, "spinner").start();
        nap();
    }
}
