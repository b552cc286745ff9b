package shop;

import java.io.IOException;

/** What the Java workloads share. They are built for Java 8, so that every JDK runs them. */
final class Workload {
    private Workload() {}

    /** A profiler reads a JVM a moment after each sample, which it cannot once that has ended. */
    static void linger() throws InterruptedException {
        Thread.sleep(200);
    }

    /** Says "ready", waits for the end of stdin, and returns the time at which to stop. */
    static long awaitRelease(String milliseconds) throws IOException {
        System.out.println("ready");
        while (System.in.read() >= 0) {}
        return System.nanoTime() + Long.parseLong(milliseconds) * 1_000_000;
    }
}
