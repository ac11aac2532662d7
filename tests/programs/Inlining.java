// `outer` spends its time in `inner`, which is inlined through `middle`.
// Usage: java Inlining SECONDS. With 0 it warms up, prints "warm", and runs until it gets input.
import java.io.IOException;

public class Inlining {
    static int inner(int x) {
        for (int i = 0; i < 100000; i++) x = (x * 31 + i) ^ (x >> 7); // the hot line
        return x;
    }

    static int middle(int x, String[][] unused) {
        return inner(x) + 1;
    }

    static int outer(int x) {
        return middle(x, null) + 1;
    }

    static int run(double seconds) {
        int x = 1;
        for (long end = System.nanoTime() + (long) (seconds * 1e9); System.nanoTime() < end; ) {
            x = outer(x);
        }
        return x;
    }

    public static void main(String[] args) throws IOException {
        double seconds = Double.parseDouble(args[0]);
        if (seconds > 0) {
            run(seconds);
            return;
        }
        for (int i = 0; i < 1000; i++) outer(i);
        System.out.println("warm");
        while (System.in.available() == 0) run(0.05);
    }
}
