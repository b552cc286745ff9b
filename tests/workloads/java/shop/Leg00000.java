package shop;

/** Relay loads copies of this class, each with another number in place of the zeros. */
public final class Leg00000 implements Runnable {
    static volatile long sum;

    @Override
    public void run() {
        for (int i = 0; i < 60_000; i++) sum += i;
    }
}
