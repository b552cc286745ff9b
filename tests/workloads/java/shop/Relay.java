package shop;

import java.io.DataInputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.FutureTask;

/**
 * Usage: shop.Relay MS. Runs copy after copy of one class, each in the memory of one that was
 * unloaded. While it runs shop.LegN, the thread's name is legN. It starts before the release.
 */
public final class Relay {
    private static volatile long end = Long.MAX_VALUE;

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static Void runLegs() throws Exception {
        String template;
        try (InputStream in = Relay.class.getResourceAsStream("Leg00000.class")) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            template = new String(bytes, StandardCharsets.ISO_8859_1);
        }
        for (int number = 1; System.nanoTime() < end; number++) {
            String digits = Integer.toString(100_000 + number % 100_000).substring(1);
            byte[] bytes = template.replace("00000", digits).getBytes(StandardCharsets.ISO_8859_1);
            Runnable leg = (Runnable) new Loader().define(bytes).getConstructor().newInstance();
            Thread.currentThread().setName("leg" + digits);
            leg.run();
            Thread.currentThread().setName("between");
            // A class that goes within 20 legs is seldom read in time. In the pauses many are.
            if (number % 20 == 0 && number % 600 < 300) System.gc();
        }
        return null;
    }

    public static void main(String[] arguments) throws Exception {
        // Only a thread that Java has started gives its new names to the kernel in every JDK.
        new Thread(new FutureTask<>(Relay::runLegs)).start();
        end = Workload.awaitRelease(arguments[0]);
    }
}
