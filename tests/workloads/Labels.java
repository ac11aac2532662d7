// Usage: Labels REQUESTS LABELS. The time of label() is nearly all in the runtime's native code.
public class Labels {
    static final int[] SOURCE = new int[1 << 16], TARGET = new int[1 << 16];
    static int result;

    static void label() {
        System.arraycopy(SOURCE, 0, TARGET, 0, SOURCE.length);
    }

    static int score(int x) {
        for (int i = 0; i < 400000; i++) x = (x * 31 + i) ^ (x >> 7);
        return x;
    }

    public static void main(String[] arguments) {
        int requests = Integer.parseInt(arguments[0]), labels = Integer.parseInt(arguments[1]);
        for (int request = 0; request < requests; request++) {
            result = score(result);
            for (int i = 0; i < labels; i++) label();
        }
    }
}
