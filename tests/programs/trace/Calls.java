// An instance method that is called without a check of its receiver.
public final class Calls {
    int first(int x) {
        return x * 3;
    }

    int traced(int x) {
        return first(x) + 1;
    }

    public static void main(String[] args) throws InterruptedException {
        Calls calls = new Calls();
        int x = 1;
        for (int round = 0; round < 50; round++) {
            for (int i = 0; i < 100_000; i++) x = calls.traced(x);
            Thread.sleep(10); // another thread announces the code
        }
        System.out.println("done");
    }
}
