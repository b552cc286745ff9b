// Sleeps until it is released, and then naps for ever.
using System.Runtime.CompilerServices;
using System.Threading;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class Waits
{
    [MethodImpl(NoInlining)]
    static void SleepLong() => Work.AwaitRelease();

    [MethodImpl(NoInlining)]
    static void Nap() => Thread.Sleep(5);

    static void Main()
    {
        SleepLong();
        while (true)
            Nap();
    }
}
