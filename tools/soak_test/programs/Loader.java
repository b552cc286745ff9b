import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** For each line "NUMBER MS", defines a class whose method has that number, and works in it. */
public class Loader extends ClassLoader {
    public static class Work implements java.util.function.LongConsumer {
        static volatile long sink;

        public void accept(long ms) {
            soak_java_00000000(ms);
        }

        static void soak_java_00000000(long ms) {
            for (long end = System.nanoTime() + ms * 1_000_000; System.nanoTime() < end;)
                for (int i = 0; i < 1000; i++)
                    sink += i;
        }
    }

    public static void main(String[] arguments) throws Exception {
        String template = new String(
            Loader.class.getResourceAsStream("Loader$Work.class").readAllBytes(),
            StandardCharsets.ISO_8859_1);
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));

        for (String line; (line = lines.readLine()) != null;) {
            String[] words = line.split(" ");
            byte[] code =
                template.replace("00000000", words[0]).getBytes(StandardCharsets.ISO_8859_1);
            Object work = new Loader().defineClass(null, code, 0, code.length)
                .getConstructor().newInstance();

            ((java.util.function.LongConsumer) work).accept(Long.parseLong(words[1]));
        }
    }
}
