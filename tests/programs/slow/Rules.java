public class Rules {
    interface Rule { int apply(int n); }

    static int applyAll(Rule[] rules, int n) {
        for (Rule rule : rules)
            n = rule.apply(n);
        return n;
    }

    static int applyAlike(Rule[] rules, int n) {
        for (Rule rule : rules)
            n = rule.apply(n);
        return n;
    }

    public static void main(String[] arguments) {
        Rule[] kinds = {n -> n * 31, n -> n + 1, n -> n ^ 5, n -> n - 7};
        Rule[] mixed = new Rule[1000], alike = new Rule[1000];
        for (int i = 0; i < mixed.length; i++) {
            mixed[i] = kinds[i % kinds.length];
            alike[i] = kinds[0];
        }
        int n = 0;
        for (int round = 0; round < 100000; round++)
            n = applyAlike(alike, applyAll(mixed, n));
        System.out.println(n);
    }
}
