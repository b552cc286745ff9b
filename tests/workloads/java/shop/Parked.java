package shop;

import java.lang.reflect.Method;
import java.util.concurrent.locks.LockSupport;

/**
 * Parked MILLISECONDS DEPTH HOW: virtual threads that give up their carriers, and then work while
 * their callers are still on the heap. HOW is yield, park or lock.
 *
 * <p>Each goes to and fro between two chains, so the frames that a chunk held a moment before or
 * after a sample are not those of the sample.
 */
public final class Parked {
    private static final int THREADS = 6;
    private static final Object lock = new Object();

    private static int depth;
    private static String how;
    private static volatile long sink;
    private static volatile Object garbage;

    private static void pause() {
        garbage = new byte[1 << 15];
        if (how.equals("park")) {
            LockSupport.parkNanos(1000);
        } else if (how.equals("lock")) {
            synchronized (lock) {
                Thread.yield();
            }
        } else {
            Thread.yield();
        }
    }

    private static void westWork() {
        pause();
        long value = sink;
        for (long i = 0; i < 60_000; i++) {
            value = (value * 17 + i) % 65_521;
        }
        sink = value;
    }

    private static void eastWork() {
        pause();
        long value = sink;
        for (long i = 0; i < 60_000; i++) {
            value = (value * 19 + i) % 65_519;
        }
        sink = value;
    }

    private static void westDescend(int left) {
        if (left > 1) {
            westDescend(left - 1);
        } else {
            westWork();
        }
    }

    /** Some of its arguments are passed on the stack, where two frames overlap. */
    private static void eastDescend(int left, long a, long b, long c, long d, long e, long f, long g,
            long h) {
        if (left > 1) {
            eastDescend(left - 1, b, c, d, e, f, g, h, a);
        } else {
            eastWork();
        }
    }

    private static void serve(long end) {
        while (System.nanoTime() < end) {
            westDescend(depth);
            eastDescend(depth, 1, 2, 3, 4, 5, 6, 7, 8);
        }
    }

    private static void runThreads(Method start, long end) throws Exception {
        Thread[] threads = new Thread[THREADS];
        for (int i = 0; i < THREADS; i++) {
            threads[i] = (Thread) start.invoke(null, (Runnable) () -> serve(end));
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        depth = Integer.parseInt(arguments[1]);
        how = arguments[2];
        runThreads(start, System.nanoTime() + 50_000_000);
        runThreads(start, Workload.awaitRelease(arguments[0]));
        Workload.linger();
    }
}
