import java.lang.reflect.Proxy;
import java.util.function.LongUnaryOperator;

// Spends its time under two lambdas and a proxy. Given an argument, it first makes other lambdas
// and proxies, which moves the counters in the names of these.
public class Lambdas {
    static long crunch(long x) {
        for (int i = 0; i < 2000; i++) x = x * 6364136223846793005L + (x >>> 7);
        return x;
    }

    static long drive(LongUnaryOperator operator) {
        long x = 1;
        for (int i = 0; i < 30000; i++) x = operator.applyAsLong(x);
        return x;
    }

    static Object proxy(Class<?> type) {
        return Proxy.newProxyInstance(Lambdas.class.getClassLoader(), new Class<?>[] {type},
                                      (self, method, arguments) -> crunch((Long) arguments[0]));
    }

    public static void main(String[] arguments) {
        if (arguments.length > 0) proxy(Runnable.class);
        System.out.println(drive(x -> crunch(x)) + drive(x -> crunch(x + 1))
                           + drive((LongUnaryOperator) proxy(LongUnaryOperator.class)));
    }
}
