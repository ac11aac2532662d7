// Counts the valid order codes. It is slow because it compiles a regular expression for each.
public class Orders {
    static boolean isValid(String code) {
        return code.matches("(EU|US|APAC)-[0-9]{1,7}(-[A-Z]{2,4})?");
    }

    public static void main(String[] arguments) {
        int valid = 0;
        for (int id = 0; id < 400_000; id++)
            valid += isValid("EU-" + id) ? 1 : 0;
        System.out.println(valid);
    }
}
