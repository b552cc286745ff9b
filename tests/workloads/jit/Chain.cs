// Main > Outer > Inner, for as many ms of CPU time as asked.
using System;
using System.Runtime.CompilerServices;

static class Chain
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Inner(int sum)
    {
        for (int i = 0; i < 2000000; i++)
            sum = sum * 31 + i;
        return sum;
    }

    // The loop makes the JIT give it a frame pointer.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Outer(int sum)
    {
        for (int i = 0; i < 10; i++)
            sum = Inner(sum);
        return sum;
    }

    static void Main(string[] arguments)
    {
        Console.WriteLine("ready");
        Console.In.ReadToEnd();
        var self = System.Diagnostics.Process.GetCurrentProcess();
        var end = self.TotalProcessorTime.TotalMilliseconds + int.Parse(arguments[0]);
        for (int sum = 0; self.TotalProcessorTime.TotalMilliseconds < end;)
            sum = Outer(sum);
    }
}
