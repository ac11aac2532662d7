import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.StringReader;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.Executors;
import javax.xml.transform.Templates;
import javax.xml.transform.TransformerException;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.stream.StreamResult;
import javax.xml.transform.stream.StreamSource;

// The JDK's HTTP server in front of its XSLT processor: it turns posted orders into a page.
// It prints its port, and ends with its standard input.
public class HttpService {
    static final String STYLE =
        "<stylesheet version='1.0' xmlns='http://www.w3.org/1999/XSL/Transform'>"
            + "<template match='/'><for-each select='//order[price > 10]'>"
            + "<sort select='name'/><element name='p'><value-of select='name'/>"
            + "<value-of select=\"format-number(price * count, '#,##0.00')\"/>"
            + "</element></for-each></template></stylesheet>";

    static void handle(Templates style, HttpExchange exchange) throws IOException {
        ByteArrayOutputStream page = new ByteArrayOutputStream();
        try {
            style.newTransformer()
                .transform(new StreamSource(exchange.getRequestBody()), new StreamResult(page));
        } catch (TransformerException e) {
            throw new IOException(e);
        }
        exchange.sendResponseHeaders(200, page.size());
        page.writeTo(exchange.getResponseBody());
        exchange.close();
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        Templates style =
            TransformerFactory.newInstance().newTemplates(new StreamSource(new StringReader(STYLE)));
        HttpServer server =
            HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> handle(style, exchange));
        server.setExecutor(Executors.newFixedThreadPool(4));
        server.start();
        System.out.println(server.getAddress().getPort());
        System.in.read();
        System.exit(0);
    }
}
