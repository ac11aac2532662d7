import java.nio.file.Files;
import java.nio.file.Paths;

public class Daemon {
    static int later(int n) {
        int total = 0;
        for (int i = 0; i < n; i++) total = total * 31 ^ i;
        return total;
    }

    public static void main(String[] arguments) throws Exception {
        Files.createDirectory(Paths.get("daemonize"));
        String result = Integer.toString(later(200_000_000));
        Files.write(Paths.get("result"), result.getBytes());
        System.out.println(result);
        System.exit(3);
    }
}
