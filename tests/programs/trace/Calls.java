// An instance method that is called without a check of its receiver.
public final class Calls {
    int first(int x) {
        return x * 3;
    }

    int traced(int x) {
        return first(x) + 1;
    }

    public static void main(String[] args) {
        Calls calls = new Calls();
        int x = 1;
        for (long end = System.nanoTime() + 500_000_000L; System.nanoTime() < end; ) {
            x = calls.traced(x);
        }
        System.out.println("done");
    }
}
