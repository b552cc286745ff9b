package shop;

import java.io.IOException;

/**
 * Loops MILLISECONDS: outer() inlines two loops that do the same, the first three times as often as
 * the second. It does next to nothing itself.
 *
 * <p>Unless pass() is inlined, its call is a loop's only safepoint, and the work comes after that.
 */
public final class Loops {
    private static long steps = 20;
    private static volatile long sink;

    private static long pass(long value) {
        return value;
    }

    private static long first(long value, long count) {
        while (--count > 0) {
            value = (pass(value) * 29 + count) % 999_983 * 37 % 999_979 * 41 % 999_961;
        }
        return value;
    }

    private static long second(long value, long count) {
        while (--count > 0) {
            value = (pass(value) * 29 + count) % 999_983 * 37 % 999_979 * 41 % 999_961;
        }
        return value;
    }

    private static void outer() {
        long value = first(sink, 3 * steps);
        sink = System.nanoTime();
        value = second(value, steps);
        sink = value + System.nanoTime();
    }

    public static void main(String[] arguments) throws IOException {
        for (int i = 0; i < 30_000; i++) {
            outer();
        }
        steps = 20_000;
        long end = Workload.awaitRelease(arguments[0]);
        while (System.nanoTime() < end) {
            outer();
        }
    }
}
