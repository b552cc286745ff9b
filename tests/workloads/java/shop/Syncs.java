package shop;

import java.io.FileOutputStream;
import java.io.IOException;

/** Syncs FILE: commit() calls fsync 20 times. It then stays, so that its methods can be read. */
public final class Syncs {
    private static void commit(FileOutputStream file) throws IOException {
        file.getFD().sync();
    }

    public static void main(String[] arguments) throws Exception {
        try (FileOutputStream file = new FileOutputStream(arguments[0])) {
            Workload.awaitRelease("0");
            for (int i = 0; i < 20; i++) commit(file);
        }
        System.out.println("done");
        Thread.sleep(600_000);
    }
}
