// Tiny methods, so that samples fall in prologues, epilogues, stubs, barriers and exceptions.
// Each of Step1 to Step5 is called only by the one before it. Runs until it is ended.
using System;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

interface IStep
{
    long Step2(long a, long b);
}

class Step<T> : IStep
{
    [MethodImpl(NoInlining)]
    public long Step2(long a, long b) => Calls.Step3(a) * a + b;
}

static class Calls
{
    static readonly IStep[] Steps = [new Step<int>(), new Step<long>(), new Step<string>()];
    static readonly Node Root = new();

    class Node
    {
        public object Next;
    }

    [MethodImpl(NoInlining)]
    static long Step5(long a, Node node)
    {
        if (a % 200000 == 1)
            throw new ArgumentException();
        node.Next = a % 16 == 0 ? new Node() : node;
        return a;
    }

    [MethodImpl(NoInlining)]
    static long Step4(long a)
    {
        Span<byte> room = stackalloc byte[16 + (int)(a & 63)];

        // With no node, the runtime makes an exception of a fault.
        return Step5(a, a % 200000 == 2 ? null : Root) + room[3];
    }

    [MethodImpl(NoInlining)]
    public static long Step3(long a)
    {
        try {
            return Step4(a) + 1;
        } catch (Exception) when (a > 0) {
            return 0;
        }
    }

    [MethodImpl(NoInlining)]
    static long Step1(long a) => Steps[a % 3].Step2(a, a) + 1;

    static void Main()
    {
        Work.AwaitRelease();
        for (long a = 0;; a++)
            Step1(a);
    }
}
