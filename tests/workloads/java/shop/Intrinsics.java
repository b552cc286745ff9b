package shop;

import java.math.BigInteger;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.Random;
import java.util.RandomAccess;
import java.util.zip.CRC32;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Intrinsics MILLISECONDS WARM_UP_ROUNDS: gives equal turns to methods whose work the JVM does in
 * stubs of its own.
 */
public final class Intrinsics {
    private static final int KINDS = 6;
    private static final long TURN_NS = 5_000_000;

    private static final byte[] data = new byte[2048];
    private static final BigInteger modulus = new BigInteger(1024, new Random(7)).setBit(0);
    private static final Object[] things = {new java.util.ArrayList<Object>(), new StringBuilder(),
        new java.util.TreeMap<Object, Object>()};
    private static MessageDigest[] digests;
    private static Cipher cipher;
    private static volatile Object sink;

    private static void digest() {
        for (MessageDigest digest : digests) {
            digest.update(data);
        }
    }

    private static void encrypt() throws GeneralSecurityException {
        cipher.update(data, 0, data.length, data);
    }

    private static void compute() {
        double sum = 0;
        for (int i = 1; i < 50; i++) {
            sum += Math.pow(i, 0.7) + Math.cos(i) + Math.log10(i) + Math.exp(-i) + Math.tan(i);
        }
        sink = sum;
    }

    private static void multiply() {
        sink = modulus.shiftRight(3).modPow(BigInteger.TEN, modulus);
    }

    private static void encode() {
        CRC32 checksum = new CRC32();
        checksum.update(data, 0, data.length);
        sink = Base64.getEncoder().encode(data);
    }

    /** C1 looks through a class's interfaces in a stub that keeps no frame. */
    private static void classify() {
        int count = 0;
        for (int i = 0; i < 300; i++) {
            Object thing = things[i % things.length];
            count += (thing instanceof RandomAccess ? 1 : 0) + (thing instanceof Cloneable ? 1 : 0);
        }
        sink = count;
    }

    private static void work(int kind) throws GeneralSecurityException {
        switch (kind % KINDS) {
            case 0: digest(); break;
            case 1: encrypt(); break;
            case 2: compute(); break;
            case 3: multiply(); break;
            case 4: encode(); break;
            default: classify();
        }
    }

    public static void main(String[] arguments) throws Exception {
        digests = new MessageDigest[] {MessageDigest.getInstance("SHA-1"),
            MessageDigest.getInstance("SHA-256"), MessageDigest.getInstance("SHA-512")};
        cipher = Cipher.getInstance("AES/CTR/NoPadding");
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(new byte[16], "AES"),
            new IvParameterSpec(new byte[16]));
        for (int i = 0; i < KINDS * Integer.parseInt(arguments[1]); i++) {
            work(i);
        }
        long end = Workload.awaitRelease(arguments[0]);
        for (long now; (now = System.nanoTime()) < end; ) {
            work((int) ((end - now) / TURN_NS));
        }
        Workload.linger();
    }
}
