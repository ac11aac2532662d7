public class Traps {
    interface Shape { int size(); }
    static class Square implements Shape { public int size() { return 4; } }
    static class Circle implements Shape { public int size() { return 3; } }

    static int measure(Shape shape) {
        return shape.size();
    }

    static int choose(int n) {
        if (n < 0)
            return -n;
        return n;
    }

    public static void main(String[] arguments) throws Exception {
        Shape circle = new Circle(), square = new Square();
        Thread.sleep(200);
        for (int i = 0; i < 50000; i++)
            choose(measure(square));
        measure(circle);
        Thread.sleep(300);
        choose(-1);
        Thread.sleep(300);
    }
}
