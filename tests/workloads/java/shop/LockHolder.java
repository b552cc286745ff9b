package shop;

import java.util.concurrent.locks.ReentrantLock;

/**
 * LockHolder MS monitor|lock: a holder sleeps with the lock for which four victims queue. A decoy
 * sleeps as long with a lock that nobody wants.
 */
public final class LockHolder {
    private static final ReentrantLock WANTED = new ReentrantLock(), UNWANTED = new ReentrantLock();
    private static volatile boolean isOver;
    private static boolean usesMonitor;

    private static void sleep(int ms) {
        try {
            if (ms > 0) Thread.sleep(ms);
        } catch (InterruptedException unexpected) {
            throw new IllegalStateException(unexpected);
        }
    }

    private static void hold(ReentrantLock lock, int ms) {
        if (usesMonitor) {
            synchronized (lock) {
                sleep(ms);
            }
        } else {
            lock.lock();
            sleep(ms);
            lock.unlock();
        }
    }

    private static void holder() {
        for (; !isOver; sleep(10)) hold(WANTED, 60);
    }

    private static void decoy() {
        for (; !isOver; sleep(10)) hold(UNWANTED, 60);
    }

    private static void takeLock() {
        hold(WANTED, 0);
    }

    private static void victim() {
        for (; !isOver; sleep(20)) takeLock();
    }

    public static void main(String[] arguments) throws Exception {
        Runnable victim = LockHolder::victim;
        Runnable[] roles = {LockHolder::holder, LockHolder::decoy, victim, victim, victim, victim};

        usesMonitor = arguments[1].equals("monitor");
        Workload.awaitRelease(arguments[0]);
        for (Runnable role : roles) new Thread(role).start();
        sleep(Integer.parseInt(arguments[0]));
        isOver = true;
    }
}
