package shop;

/**
 * Barriers MILLISECONDS: loads and stores references all over a heap that is being collected, so
 * that much of the time goes to the collector's barriers.
 */
public final class Barriers {
    private static final int NODES = 1 << 18;
    private static final int STEPS = 512;

    static final class Node {
        Node next;
        long[] load = new long[6];
    }

    private static Node[] nodes;
    private static int place;
    private static volatile long sink;

    private static Node pick() {
        place = place * 1664525 + 1013904223;
        return nodes[place >>> 14];
    }

    private static long weigh(Node node) {
        return node.load.length + (node.next == null ? 0 : node.next.load.length);
    }

    private static void read() {
        long sum = 0;
        for (int i = 0; i < STEPS; i++) {
            sum += weigh(pick());
        }
        sink = sum;
    }

    private static void renew(Node node) {
        node.next = new Node();
        node.load = new long[12];
    }

    private static void write() {
        for (int i = 0; i < STEPS; i++) {
            renew(pick());
        }
    }

    private static void round() {
        read();
        write();
    }

    public static void main(String[] arguments) throws Exception {
        nodes = new Node[NODES];
        for (int i = 0; i < NODES; i++) {
            nodes[i] = new Node();
        }
        long end = Workload.awaitRelease(arguments[0]);
        while (System.nanoTime() < end) {
            round();
        }
        Workload.linger();
    }
}
